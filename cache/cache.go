// Package cache is the layer that needs less of the quota. It merges identical
// GETs that are waiting or in flight, and keeps the replies that cannot change.
// Most programs get it from riotlimit.WithCache.
//
// It goes above the other layers, so that a hit takes no quota. Riot encrypts IDs
// for each application, so a reply goes only to requests that could have been
// sent with the key that fetched it.
package cache

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/report"
)

// Config sets up a Cache. A zero field takes its default.
type Config struct {
	// MaxBytes bounds the replies that are kept. The default is 64 MiB. A body of
	// more than a quarter of this is neither kept nor shared.
	MaxBytes int64
	// Lifetimes says how long to keep the 200s of operations, by Riot's names for
	// them, such as "summoner-v4.getByPUUID". Matches and timelines are kept for
	// ever unless they are named, and 0 keeps none.
	Lifetimes map[string]time.Duration

	// These are for a Cache that is used alone; riotlimit.WithCache takes the transport's.
	Clock clockwork.Clock
	Hooks report.Hooks
}

// A Cache is an http.RoundTripper that answers repeated GETs for Riot, and lets
// other requests pass. It is safe for concurrent use, and has nothing to close.
type Cache struct {
	next  *call.Next
	store *store
	hook  func(report.CacheUse)
}

var _ http.RoundTripper = (*Cache)(nil)

// New returns a Cache over base, where nil is as for riotlimit.New.
func New(base http.RoundTripper, config Config) (*Cache, error) {
	s, err := newStore(config)
	if err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	return (&Cache{store: s}).Over(base, config.Hooks), nil
}

// Over returns a Cache with c's replies over another base, which must use the same keys.
func (c *Cache) Over(base http.RoundTripper, hooks report.Hooks) *Cache {
	return &Cache{next: call.NewNext(base, call.Settings{}, c.store.clock), store: c.store, hook: hooks.CacheUse}
}

// RoundTrip implements http.RoundTripper.
func (c *Cache) RoundTrip(req *http.Request) (*http.Response, error) {
	req, record, err := c.next.Join(req, c)
	if err != nil {
		return nil, err
	}
	asker := &caller{cache: c, req: req, record: record}
	// The layers below have the error for a caller who has left, or who names a key that does not exist.
	for mergeable(req, record) && call.Err(req) == nil && asker.findKeys() == nil {
		kept, f := c.store.find(asker)
		if kept != nil {
			return asker.answer(kept, report.CacheHit), nil
		}
		switch resp, next, err := asker.await(f); next {
		case returnIt:
			return resp, err
		case goAlone:
			c.report(record, report.CacheMiss, nil)
			return c.next.Send(req, record)
		}
	}
	return c.next.Send(req, record)
}

func (c *Cache) report(record *call.Call, result report.CacheResult, resp *http.Response) {
	if c.hook != nil {
		event.Fire(c.hook, report.CacheUse{Request: event.Request(record), Result: result}, resp)
	}
}

// mergeable holds for a GET whose reply depends only on its URL and its key.
func mergeable(req *http.Request, record *call.Call) bool {
	if record.Host == "" || req.Method != http.MethodGet && req.Method != "" || call.HasBody(req) || record.IsBearer {
		return false
	}
	for name := range req.Header {
		if name = strings.ToLower(name); name == "range" || strings.HasPrefix(name, "if-") {
			return false
		}
	}
	return !hasDirective(req, "no-store")
}

func wantsFresh(req *http.Request) bool {
	return hasDirective(req, "no-cache") || hasDirective(req, "max-age=0") || strings.EqualFold(call.Header(req.Header, "Pragma"), "no-cache")
}

func hasDirective(req *http.Request, want string) bool {
	for directive := range strings.SplitSeq(call.Header(req.Header, "Cache-Control"), ",") {
		if call.CleanName(directive) == want {
			return true
		}
	}
	return false
}
