package cache

import (
	"cmp"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/maypok86/otter/v2"

	"github.com/riotlimit/riotlimit/internal/apikey"
)

// A store holds the replies that are kept, and the callers who wait for one.
type store struct {
	clock       clockwork.Clock
	lifetimes   map[string]time.Duration
	largestBody int
	carried     apikey.Carried

	mu sync.Mutex // guards the fields below, and every resource and group
	// otter favours what is asked for often, so a crawl does not push out a site's matches.
	replies   *otter.Cache[replyID, *reply]
	resources map[string]*resource // by URL
}

type replyID struct {
	url string
	key apikey.ID
}

// A resource is a URL that has callers.
type resource struct {
	callers int
	// groups holds those that newcomers may join.
	groups map[apikey.Choice]*group
	// flights counts those that were sent. The replies to the first outdated of them
	// are not kept, since a later flight has landed or a write has come between.
	flights, outdated int
}

// close lets no more callers join c's group.
func (r *resource) close(c *caller) {
	if r.groups[c.choice] == c.group {
		delete(r.groups, c.choice)
	}
}

func newStore(config Config) (*store, error) {
	size := cmp.Or(config.MaxBytes, 64<<20)
	if size < 0 {
		return nil, fmt.Errorf("MaxBytes is %d, want at least 0", size)
	}
	s := &store{clock: config.Clock, largestBody: int(min(size/4, math.MaxInt32/2)), carried: apikey.NewCarried(), resources: map[string]*resource{}}
	if s.clock == nil {
		s.clock = clockwork.NewRealClock()
	}
	var err error
	if s.lifetimes, err = lifetimes(config.Lifetimes); err != nil {
		return nil, err
	}
	s.replies, err = otter.New(&otter.Options[replyID, *reply]{
		MaximumWeight: uint64(size),
		Weigher:       func(id replyID, r *reply) uint32 { return uint32(len(id.url) + r.size()) },
		Executor:      func(evict func()) { evict() }, // on the caller's goroutine, so that none runs while idle
	})
	return s, err
}

// find returns a reply that c may have. Failing that, it puts c in a group and
// returns a flight: a twin's that is worth waiting on, or else the upcoming one.
func (s *store) find(c *caller) (*reply, *flight) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := c.twinsReply(); r != nil {
		return r, nil
	}
	if r := s.keptLocked(c); r != nil {
		return r, nil
	}
	if c.group == nil || c.group.reply.Load() != nil { // that reply is under another key, or in another encoding
		s.leaveLocked(c)
		s.joinLocked(c)
	}
	g := c.group
	if g.newest != nil && g.newest != c.awaited && s.worthWaiting(g.newest) > 0 {
		return nil, g.newest
	}
	return nil, g.upcoming
}

func (s *store) keptLocked(c *caller) *reply {
	lifetime := s.lifetimes[c.record.Route.Operation]
	if lifetime == 0 {
		return nil
	}
	now := s.clock.Now()
	keys, _ := c.choice.Keys() // an error leaves none
	for _, key := range keys {
		id := replyID{c.url, key.ID}
		switch kept, ok := s.replies.GetIfPresent(id); {
		case !ok:
		case now.Sub(kept.at).Abs() >= lifetime:
			s.replies.Invalidate(id)
		case kept.age(now) <= c.maxAge && c.takes(kept):
			return kept
		}
	}
	return nil
}

func (s *store) joinLocked(c *caller) {
	r := s.resources[c.url]
	if r == nil {
		r = &resource{groups: map[apikey.Choice]*group{}}
		s.resources[c.url] = r
	}
	if r.groups[c.choice] == nil {
		r.groups[c.choice] = newGroup()
	}
	c.resource, c.group = r, r.groups[c.choice]
	c.resource.callers++
	c.group.callers.Add(1)
}

// leave takes c out of its group, and ends its flight.
func (s *store) leave(c *caller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaveLocked(c)
}

func (s *store) leaveLocked(c *caller) {
	if c.group == nil {
		return
	}
	if c.own != nil {
		c.own.end()
	}
	if c.group.callers.Add(-1) == 0 {
		c.resource.close(c)
	}
	if c.resource.callers--; c.resource.callers == 0 {
		delete(s.resources, c.url)
	}
}

// forget follows a write by c. No later GET gets a reply from before it.
func (s *store) forget(c *caller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys, _ := c.choice.Allowed() // an error leaves none
	for _, key := range keys {
		s.replies.Invalidate(replyID{c.url, key.ID})
	}
	if r := s.resources[c.url]; r != nil {
		r.outdated = r.flights
		clear(r.groups)
	}
}
