package limiter

import (
	"errors"
	"maps"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
)

// A Registry holds all rate state: what each key has spent on each host, and who
// waits. Transports that use the same key must share one. It is safe for
// concurrent use, and has nothing to close.
type Registry struct {
	// hosts is replaced and never changed, so that hosts share no lock.
	hosts atomic.Pointer[map[string]*host]

	mu      sync.Mutex // guards the fields below, and writes to hosts
	clock   clockwork.Clock
	sweeper sweeper
}

// NewRegistry returns an empty registry. It runs on the clock of the first
// transport that uses it.
func NewRegistry() *Registry { return &Registry{} }

// Clock returns the clock that the registry runs on. The first call settles it:
// the given one, or the real clock if that is nil. Asking for another later is an error.
func (r *Registry) Clock(clock clockwork.Clock) (clockwork.Clock, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if reflect.TypeOf(clock) == reflect.TypeOf(clockwork.NewRealClock()) {
		clock = realClock
	}
	switch {
	case r.clock == nil && clock == nil:
		r.clock = realClock
	case r.clock == nil:
		r.clock = clock
	case clock != nil && reflect.ValueOf(clock).Comparable() && clock != r.clock:
		return nil, errors.New("the registry already runs on another clock")
	}
	return r.clock, nil
}

var realClock = monotonicClock{clockwork.NewRealClock()}

// monotonicClock is the real clock with a Since that reads one system clock
// instead of two. A request reads it twice.
type monotonicClock struct{ clockwork.Clock }

func (monotonicClock) Since(t time.Time) time.Duration { return time.Since(t) }

func (r *Registry) all() map[string]*host {
	if hosts := r.hosts.Load(); hosts != nil {
		return *hosts
	}
	return nil
}

// lockBehind returns the named host after its lockBehind, or nil if there are too many.
func (r *Registry) lockBehind(name string) *host {
	for {
		h := r.all()[name]
		if h == nil {
			if h = r.add(name); h == nil {
				return nil
			}
		}
		if h.lockBehind(); !h.dropped {
			return h
		}
		h.mu.Unlock()
	}
}

func (r *Registry) add(name string) *host {
	r.mu.Lock()
	defer r.mu.Unlock()
	if h := r.all()[name]; h != nil {
		return h
	}
	if !r.sweeper.makeRoom(r.clock.Now(), len(r.all()), mostHosts, r.sweepLocked) {
		return nil
	}
	h := newHost(strings.Clone(name), r.clock)
	hosts := map[string]*host{h.name: h}
	maps.Copy(hosts, r.all())
	r.hosts.Store(&hosts)
	return h
}

func (r *Registry) sweepLocked() int {
	hosts := maps.Clone(r.all())
	maps.DeleteFunc(hosts, func(_ string, h *host) bool { return h.dropIfIdle() })
	r.hosts.Store(&hosts)
	return len(hosts)
}

// wake makes every waiting request look again at which keys may serve it.
func (r *Registry) wake() {
	for _, h := range r.all() {
		h.wake()
	}
}
