package limiter

import (
	"errors"
	"reflect"
	"sync"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/limiter/internal/queue"
)

// A Registry holds all rate state: what each key has spent on each host, and who
// waits. Transports that use the same key must share one. It is safe for
// concurrent use, and has nothing to close.
type Registry struct {
	hosts queue.Hosts

	mu    sync.Mutex // guards clock
	clock clockwork.Clock
}

// NewRegistry returns an empty registry. It runs on the clock of the first
// transport that uses it.
func NewRegistry() *Registry { return &Registry{} }

// Clock returns the clock that the registry runs on. The first call settles it:
// the given one, or the real clock if that is nil. Asking for another later is an error.
func (r *Registry) Clock(clock clockwork.Clock) (clockwork.Clock, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.clock == nil && clock == nil:
		r.clock = clockwork.NewRealClock()
	case r.clock == nil:
		r.clock = clock
	case clock != nil && !sameClock(clock, r.clock):
		return nil, errors.New("the registry already runs on another clock")
	}
	return r.clock, nil
}

// sameClock takes all real clocks for one, and trusts clocks that cannot be compared.
func sameClock(a, b clockwork.Clock) bool {
	kind := reflect.TypeOf(a)
	if kind != reflect.TypeOf(b) {
		return false
	}
	return kind == reflect.TypeOf(clockwork.NewRealClock()) || !reflect.ValueOf(a).Comparable() || a == b
}
