package cache

import (
	"cmp"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/maypok86/otter/v2"

	"github.com/riotlimit/riotlimit/internal/apikey"
)

// A store holds the replies that are kept, and the fetches that callers may join.
type store struct {
	clock       clockwork.Clock
	lifetimes   map[string]time.Duration
	largestBody int
	carried     apikey.Carried
	// ring holds the keys of a selector below, once a reply has shown that there is one.
	ring atomic.Pointer[apikey.Ring]

	mu sync.Mutex // guards the fields below, and each fetch's callers
	// otter favours what is asked for often, so a crawl does not push out a site's matches.
	replies *otter.Cache[replyID, *reply]
	fetches map[fetchID]*fetch
}

type replyID struct {
	resource string
	key      apikey.ID
}

func newStore(config Config) (*store, error) {
	size := cmp.Or(config.MaxBytes, 64<<20)
	if size < 0 {
		return nil, fmt.Errorf("MaxBytes is %d, want at least 0", size)
	}
	s := &store{clock: config.Clock, largestBody: int(min(size/4, math.MaxInt32/2)), carried: apikey.NewCarried(), fetches: map[fetchID]*fetch{}}
	if s.clock == nil {
		s.clock = clockwork.NewRealClock()
	}
	var err error
	if s.lifetimes, err = lifetimes(config.Lifetimes); err != nil {
		return nil, err
	}
	s.replies, err = otter.New(&otter.Options[replyID, *reply]{
		MaximumWeight: uint64(size),
		Weigher:       func(id replyID, r *reply) uint32 { return uint32(len(id.resource) + r.size()) },
		Executor:      func(evict func()) { evict() }, // on the caller's goroutine, so that none runs while idle
	})
	return s, err
}

// find returns a kept reply for c. Failing that, it adds c to a fetch, which it starts if it has to.
func (s *store) find(c *caller) (*reply, *fetch) {
	withCarried, fresh := c.fetchID(), wantsFresh(c.req)
	id := withCarried
	if s.ring.Load() != nil { // the selector replaces whatever key a request carries
		id.carried = nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !fresh {
		if kept := s.keptLocked(c, id.resource); kept != nil {
			return kept, nil
		}
		// A fetch that began before the ring was known still goes by the key that it carried.
		if f := cmp.Or(s.fetches[id], s.fetches[withCarried]); f != nil {
			f.joinLocked(c)
			return nil, f
		}
	}
	s.fetches[id] = newFetch(id, c)
	return nil, s.fetches[id]
}

func (s *store) keptLocked(c *caller, resource string) *reply {
	lifetime := s.lifetimes[c.record.Route.Operation]
	if lifetime == 0 {
		return nil
	}
	for _, key := range c.keys {
		id := replyID{resource, key.ID}
		switch kept, ok := s.replies.GetIfPresent(id); {
		case !ok:
		case s.clock.Since(kept.at).Abs() >= lifetime:
			s.replies.Invalidate(id)
		case c.takes(kept):
			return kept
		}
	}
	return nil
}

// closeLocked lets no more callers join f.
func (s *store) closeLocked(f *fetch) {
	if s.fetches[f.id] == f {
		delete(s.fetches, f.id)
	}
}
