package limiter

import (
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/route"
)

// A host holds the buckets and the waiters of one routing value. One lock
// covers them all, so that a request takes all of its slots or none. Methods
// whose names end in Locked need it held.
type host struct {
	mu sync.Mutex // guards every field but name, clock and epoch, and all that they reach

	// The fields that every request changes follow the lock, to share its cache line.
	now      moment
	nextKey  int    // takes turns among keys that are equally ready
	behind   int    // how many requests have taken the shortcut since the host caught up
	behindAt moment // when the last of them did

	flights  flights
	latency  latency
	passes   int  // numbers the passes over the lanes
	arrivals int  // numbers the waiters
	offered  *Cap // a cap that has handed us a place
	timer    clockwork.Timer
	wakeAt   moment
	sweeper  sweeper

	stubs       *[shortcutBatch]stub
	lanes       []*lane // those with waiters
	accounts    map[apikey.ID]*account
	lastAccount *account // spares a program with one key the map
	unlisted    map[string]*operation
	skew        time.Duration // how far the clock has jumped back
	dropped     bool          // the registry has let go of this host

	name  string
	clock clockwork.Clock
	epoch time.Time
}

// An operation names a method bucket.
type operation struct {
	name  string
	index int
}

// overflow names the operation that stands for all past the most that a host tracks.
const overflow = "overflow"

var listed = func() []operation {
	ops := make([]operation, len(route.Table))
	for i, op := range route.Table {
		ops[i] = operation{op.Name, i}
	}
	return ops
}()

func newHost(name string, clock clockwork.Clock) *host {
	return &host{
		name:     name,
		clock:    clock,
		epoch:    clock.Now(),
		accounts: map[apikey.ID]*account{},
		unlisted: map[string]*operation{},
		wakeAt:   never,
	}
}

// lock takes the lock, and brings the host up to the present.
func (h *host) lock() {
	h.lockBehind()
	h.catchUpLocked()
}

// lockBehind is lock without catchUpLocked, for the shortcut.
func (h *host) lockBehind() {
	reading := h.clock.Since(h.epoch) // outside the lock, as it is slow
	h.mu.Lock()
	// A reading may be a little stale. One that is far behind may mean that the
	// clock has jumped back; time then carries on from where it was.
	if reading+h.skew < h.now-time.Second {
		if reading = h.clock.Since(h.epoch); reading+h.skew < h.now {
			h.skew, h.wakeAt = h.now-reading, 0 // 0 has the timer set anew
		}
	}
	h.now = max(h.now, reading+h.skew)
}

func (h *host) timeLocked() time.Time { return h.epoch.Add(h.now - h.skew) }

func (h *host) operationLocked(r *route.Route) *operation {
	if r.Index != route.Unlisted {
		return &listed[r.Index]
	}
	name := r.Operation
	if h.unlisted[name] == nil && len(h.unlisted) >= mostUnlistedOperations {
		name = overflow
	}
	op := h.unlisted[name]
	if op == nil {
		op = &operation{strings.Clone(name), len(listed) + len(h.unlisted)}
		h.unlisted[op.name] = op
	}
	return op
}

func (h *host) accountLocked(key *apikey.Key, p *Pacer) *account {
	if a := h.lastAccount; a != nil && a.key.ID == key.ID {
		return a
	}
	a := h.accounts[key.ID]
	if a == nil {
		a = newAccount(h.now, key, p.guess)
		h.accounts[key.ID] = a
	}
	h.lastAccount = a
	return a
}

func (h *host) chainLocked(key *apikey.Key, n *need) chain {
	return h.accountLocked(key, n.pacer).chain(h.now, n.op, n.budget)
}

// hasRoomForLocked reports whether the host can track a key that came with a request.
func (h *host) hasRoomForLocked(key *apikey.Key) bool {
	return h.accounts[key.ID] != nil || h.sweeper.makeRoom(h.timeLocked(), len(h.accounts), mostKeysPerHost, h.sweepLocked)
}

func (h *host) sweepLocked() int {
	h.catchUpLocked()
	h.lastAccount = nil
	maps.DeleteFunc(h.accounts, func(_ apikey.ID, a *account) bool { return a.idle(h.now) })
	return len(h.accounts)
}

func (h *host) dropIfIdle() bool {
	h.lock()
	defer h.mu.Unlock()
	h.dropped = len(h.lanes) == 0
	for _, a := range h.accounts {
		h.dropped = h.dropped && a.idle(h.now)
	}
	return h.dropped
}
