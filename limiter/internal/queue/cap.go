package queue

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/riotlimit/riotlimit/limiter/internal/pace"
)

// CapHolder names the cap in a refusal.
const CapHolder = "concurrency cap"

// A Cap is a number of places for requests in flight, for all hosts together. Urgent
// requests get one first. It is safe for concurrent use, and nil means no bound.
type Cap struct {
	mu             sync.Mutex // guards the fields below; taken after a host's lock
	free           int
	urgent, normal list.List // of *capTurn
	urgentRun      int       // places that urgent requests have had in a row while a normal one waited
}

// NewCap returns a Cap with n places.
func NewCap(n int) *Cap { return &Cap{free: n} }

// A capTurn is the position of a line, or of a single request, in one of the cap's queues.
type capTurn struct {
	// offer hands over a place, outside the cap's lock, and reports whether it was taken.
	offer   func() bool
	queue   *list.List
	element atomic.Pointer[list.Element] // written under the cap's lock
}

func (t *capTurn) queued() bool { return t.element.Load() != nil }

func (t *capTurn) leaveLocked() {
	if element := t.element.Swap(nil); element != nil {
		t.queue.Remove(element)
	}
}

// Take gets a place for a request that needs no quota. If none is free it blocks
// with wait, and returns wait's error.
func (c *Cap) Take(urgent bool, wait Wait) error {
	turn, taken, gone := &capTurn{}, make(chan struct{}), make(chan struct{})
	offer := func() bool {
		select {
		case taken <- struct{}{}:
			return true
		case <-gone:
			return false
		}
	}
	if c.takeOrQueue(turn, urgent, offer) {
		return nil
	}
	defer c.withdraw(turn)
	defer close(gone)
	return wait(taken)
}

// tryTake takes a place if one is free.
func (c *Cap) tryTake() bool { return c.takeOrQueue(nil, false, nil) }

// takeOrQueue takes a free place. If there is none, it queues turn, unless that is nil.
func (c *Cap) takeOrQueue(turn *capTurn, urgent bool, offer func() bool) bool {
	if c == nil {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.free > 0 {
		c.free--
		return true
	}
	if turn != nil && !turn.queued() {
		turn.offer, turn.queue = offer, &c.normal
		if urgent {
			turn.queue = &c.urgent
		}
		turn.element.Store(turn.queue.PushBack(turn))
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

// Release passes a place on. The caller must hold no host's lock.
func (c *Cap) Release() {
	for c != nil {
		if offer := c.nextOrFree(); offer == nil || offer() {
			return
		}
	}
}

func (c *Cap) nextOrFree() (offer func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.urgent.Front()
	if c.normal.Len() > 0 {
		c.urgentRun++
		if next == nil || c.urgentRun > pace.UrgentRun {
			next, c.urgentRun = c.normal.Front(), 0
		}
	}
	if next == nil {
		c.free++
		return nil
	}
	turn := next.Value.(*capTurn)
	turn.leaveLocked()
	return turn.offer
}
