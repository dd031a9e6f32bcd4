// Package cache is the layer that needs less of the quota. It merges identical
// GETs that are waiting or in flight, and keeps finished matches.
// Most programs get it from riotlimit.WithCache.
//
// It goes above the other layers, so that a hit takes no quota. Riot encrypts IDs
// for each application, so a reply goes only to requests that could have been
// sent with the key that fetched it.
//
// Identical requests are called twins. Each goes down to the limiter and queues on
// its own terms. Just before one is sent it tells the cache, and the others leave
// their queues to wait for its reply. One that gets nothing usable asks again, at
// the front of its line. Nothing about a request is ever changed for a twin's sake.
package cache

import (
	"fmt"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/report"
)

// Config sets up a Cache. A zero field takes its default.
type Config struct {
	// MaxBytes bounds the replies that are kept. The default is 64 MiB. A body of
	// more than a quarter of this is neither kept nor merged.
	MaxBytes int64
	// Lifetimes says how long to keep the 200s of operations, by Riot's names for
	// them, such as "summoner-v4.getByPUUID". Matches and timelines are kept for
	// a day unless they are named, and 0 keeps none.
	Lifetimes map[string]time.Duration

	// These are for a Cache that is used alone; riotlimit.WithCache takes the transport's.
	Clock clockwork.Clock
	Hooks report.Hooks
}

// A Cache is an http.RoundTripper that answers repeated GETs for Riot, and lets
// other requests pass. It is safe for concurrent use, and has nothing to close.
type Cache struct {
	layer
	next  *call.Next
	store *store
	hook  func(report.CacheUse)
}

var _ http.RoundTripper = (*Cache)(nil)

// layer is embedded under this name so that the field is not exported.
type layer = call.Layer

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
	over := &Cache{store: c.store, hook: hooks.CacheUse}
	over.layer, over.next = call.NewLayer(over, base, call.Settings{}, c.store.clock)
	return over
}

// RoundTrip implements http.RoundTripper.
func (c *Cache) RoundTrip(req *http.Request) (*http.Response, error) {
	req, record, err := c.next.Join(req)
	if err != nil {
		return nil, err
	}
	if record.Host == "" {
		return c.next.Send(req, record)
	}
	asker, err := c.newCaller(req, record)
	switch {
	case err != nil || call.Err(req) != nil: // the layers below have the error
	case writes(req):
		defer c.store.forget(asker)
	case mergeable(req, record):
		resp, result, err := asker.get()
		if c.hook != nil {
			event.Fire(c.hook, report.CacheUse{Request: event.Request(record), Result: result}, resp)
		}
		return resp, err
	}
	return c.next.Send(req, record)
}
