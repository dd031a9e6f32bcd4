package limiter

import (
	"container/list"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/report"
)

// A Cap is an http.RoundTripper that bounds the requests in flight. Urgent
// requests get a place first. A place is free when RoundTrip returns, whether or
// not the body is ever closed. It is safe for concurrent use.
//
// A Pacer directly above a Cap takes a place and the quota in one step, so that
// a request never holds one while it waits for the other.
type Cap struct {
	call.Layer
	next  http.RoundTripper
	clock clockwork.Clock
	size  int

	mu             sync.Mutex // guards the fields below; taken after a host's lock
	free           int
	urgent, normal list.List // of *capTurn
	overtaken      int
}

var _ http.RoundTripper = (*Cap)(nil)

const capObstacle = "concurrency cap"

// CapConfig sets up a Cap.
type CapConfig struct {
	// InFlight is the most requests at once. It must be at least 1.
	InFlight int
	// Clock times the waits. The default is the real clock.
	Clock clockwork.Clock
}

// NewCap returns a Cap over base, where nil means http.DefaultTransport.
func NewCap(base http.RoundTripper, config CapConfig) (*Cap, error) {
	if config.InFlight < 1 {
		return nil, fmt.Errorf("limiter: InFlight is %d, want at least 1", config.InFlight)
	}
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	return &Cap{next: call.Next(base), clock: config.Clock, size: config.InFlight, free: config.InFlight}, nil
}

// RoundTrip implements http.RoundTripper.
func (c *Cap) RoundTrip(req *http.Request) (*http.Response, error) {
	record, err := call.For(req)
	if err != nil {
		return nil, err
	}
	if err := c.take(record); err != nil {
		return nil, record.Fail(err)
	}
	defer c.release()
	return c.next.RoundTrip(&record.Req)
}

// A claimant waits for a place. The cap makes its offer outside its lock.
type claimant interface{ offer() (taken bool) }

// A capTurn is a claimant's position in one of the cap's queues.
type capTurn struct {
	claimant claimant
	queue    *list.List
	place    atomic.Pointer[list.Element] // written under the cap's lock
}

func (t *capTurn) queued() bool { return t.place.Load() != nil }

// A handoff is a claimant that is one blocked request.
type handoff struct {
	taken, gone chan struct{}
}

func (h handoff) offer() bool {
	select {
	case h.taken <- struct{}{}:
		return true
	case <-h.gone:
		return false
	}
}

// take waits for a place. Like the methods below, it treats a nil Cap as unbounded.
func (c *Cap) take(record *call.Call) error {
	if err := record.Err(); err != nil || c.tryTake() {
		return err
	}
	start := c.clock.Now()
	h, turn := handoff{make(chan struct{}), make(chan struct{})}, &capTurn{}
	if c.takeOrQueue(turn, record.Hints.Urgent, h) {
		return nil
	}
	outOfPatience, stop := record.MaxWaitTimer(c.clock)
	defer func() {
		stop()
		close(h.gone)
		c.withdraw(turn)
		record.Queued += max(c.clock.Since(start), 0)
	}()
	select {
	case <-h.taken:
		return nil
	case <-record.Done():
		return record.Err()
	case <-outOfPatience:
		return refusal(record, report.PastMaxWait, capObstacle, 0)
	}
}

// timeFor returns how long it takes until the last of n requests has a place.
func (c *Cap) timeFor(n int, roundTrip time.Duration) time.Duration {
	if c == nil {
		return 0
	}
	return time.Duration((n-1)/c.size) * roundTrip
}

func (c *Cap) tryTake() bool { return c.takeOrQueue(nil, false, nil) }

// takeOrQueue takes a free place. If there is none, it queues turn, unless that is nil.
func (c *Cap) takeOrQueue(turn *capTurn, urgent bool, who claimant) bool {
	if c == nil {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.free > 0 {
		c.free--
		return true
	}
	if turn != nil {
		turn.claimant, turn.queue = who, &c.normal
		if urgent {
			turn.queue = &c.urgent
		}
		turn.place.Store(turn.queue.PushBack(turn))
	}
	return false
}

func (c *Cap) withdraw(turn *capTurn) {
	if turn.queued() {
		c.mu.Lock()
		defer c.mu.Unlock()
		turn.leaveLocked()
	}
}

func (t *capTurn) leaveLocked() {
	if place := t.place.Swap(nil); place != nil {
		t.queue.Remove(place)
	}
}

// release passes a place on. The caller must hold no host's lock.
func (c *Cap) release() {
	for c != nil {
		if who := c.nextOrFree(); who == nil || who.offer() {
			return
		}
	}
}

func (c *Cap) nextOrFree() claimant {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.urgent.Front()
	if c.normal.Len() > 0 {
		if c.overtaken++; next == nil || c.overtaken >= fairShare {
			next, c.overtaken = c.normal.Front(), 0
		}
	}
	if next == nil {
		c.free++
		return nil
	}
	turn := next.Value.(*capTurn)
	turn.leaveLocked()
	return turn.claimant
}
