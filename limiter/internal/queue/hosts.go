package queue

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/report"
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
	byName sync.Map // of each name to its *Host

	mu      sync.Mutex // guards the fields below, and writes to byName; taken before a host's lock
	count   int
	sweeper sweeper
}

// Ask fills in permit once r may leave on the named host, or else says why it may
// not. If r has to queue, Ask blocks with wait.
func (hs *Hosts) Ask(name string, clock clockwork.Clock, r *Request, permit *Permit, wait Wait) (waited time.Duration, err error) {
	for {
		h := hs.Find(name)
		if h == nil {
			h = hs.add(name, clock)
		}
		if h == nil {
			holder := fmt.Sprintf("limit of %d hosts in use", maxHosts)
			return 0, &report.RefusedError{Outcome: report.TooManyHosts, Host: name, Operation: r.Operation, Limit: holder}
		}
		if w, open := h.ask(r, permit); w != nil {
			return w.await(permit, wait)
		} else if open {
			return 0, nil
		}
	}
}

// Find returns nil for a host that is not in use.
func (hs *Hosts) Find(name string) *Host {
	found, _ := hs.byName.Load(name)
	h, _ := found.(*Host)
	return h
}

// All returns the hosts in order of name.
func (hs *Hosts) All() []*Host {
	var all []*Host
	for _, h := range hs.byName.Range {
		all = append(all, h.(*Host))
	}
	slices.SortFunc(all, func(a, b *Host) int { return strings.Compare(a.name, b.name) })
	return all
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
	if hs.sweeper.due(clock.Now(), hs.count, maxHosts) {
		for _, h := range hs.All() {
			if h.closeIfIdle() {
				hs.byName.Delete(h.name)
				hs.count--
			}
		}
		hs.sweeper.swept(clock.Now(), hs.count)
	}
	if hs.Find(name) == nil && hs.count < maxHosts {
		h := newHost(strings.Clone(name), clock) // the name is part of a URL, which may hold a key
		hs.byName.Store(h.name, h)
		hs.count++
	}
	return hs.Find(name)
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
