package queue

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
)

// Limits on state, which docs/guarantees.md lists. Riot has about 25 hosts and
// 82 operations, and few programs have more than a handful of keys.
const (
	maxHosts              = 1024
	maxCarriedKeys        = 4096 // on each host
	maxUnlistedOperations = 256  // on each host
)

// Hosts holds a Host for each routing value in use. The zero value is empty, and
// safe for concurrent use.
type Hosts struct {
	mu      sync.RWMutex // guards the fields below; taken before a host's lock
	byName  map[string]*Host
	sweeper sweeper
}

// Ask fills in permit and returns nil, if r may leave at once on the named host.
// Otherwise it returns a waiter, which may have been refused already.
func (hs *Hosts) Ask(name string, clock clockwork.Clock, r *Request, permit *Permit) *Waiter {
	for {
		h := hs.Find(name)
		if h == nil {
			h = hs.add(name, clock)
		}
		if h == nil {
			return tooManyHosts(name, r)
		}
		if w, open := h.ask(r, permit); open {
			return w
		}
	}
}

// Find returns nil for a host that is not in use.
func (hs *Hosts) Find(name string) *Host {
	hs.mu.RLock()
	defer hs.mu.RUnlock()
	return hs.byName[name]
}

// All returns the hosts in order of name.
func (hs *Hosts) All() []*Host {
	hs.mu.RLock()
	defer hs.mu.RUnlock()
	return slices.SortedFunc(maps.Values(hs.byName), func(a, b *Host) int { return strings.Compare(a.name, b.name) })
}

// KeysChanged makes every waiting request look again at which keys may serve it.
func (hs *Hosts) KeysChanged() {
	for _, h := range hs.All() {
		h.keysChanged()
	}
}

// add returns nil if there are too many hosts.
func (hs *Hosts) add(name string, clock clockwork.Clock) *Host {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.byName == nil {
		hs.byName = map[string]*Host{}
	}
	if hs.sweeper.due(clock.Now(), len(hs.byName), maxHosts) {
		maps.DeleteFunc(hs.byName, func(_ string, h *Host) bool { return h.closeIfIdle() })
		hs.sweeper.swept(clock.Now(), len(hs.byName))
	}
	if hs.byName[name] == nil && len(hs.byName) < maxHosts {
		name = strings.Clone(name) // it is part of a URL, which may hold a key
		hs.byName[name] = newHost(name, clock)
	}
	return hs.byName[name]
}

// A sweeper decides when a table looks for idle entries to drop: each time that
// it has doubled, and once a second while it is full. Adding is then cheap on
// average, and so is refusing.
type sweeper struct {
	survivors int
	sweptAt   time.Time
}

func (s *sweeper) due(now time.Time, size, full int) bool {
	const small = 64 // a table this small keeps its idle entries, and so their learned limits
	if size >= full {
		return now.Sub(s.sweptAt).Abs() >= time.Second
	}
	return size >= max(2*s.survivors, small)
}

func (s *sweeper) swept(now time.Time, size int) { s.survivors, s.sweptAt = size, now }
