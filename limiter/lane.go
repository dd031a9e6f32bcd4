package limiter

import (
	"container/heap"
	"container/list"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
)

// A need is everything that decides when a request may leave. Requests with
// equal needs wait in one lane, so only a lane's first waiter is ever examined.
type need struct {
	class
	op *operation
}

// A class is the part of a need that decides its application buckets.
type class struct {
	pacer  *Pacer
	keys   apikey.Choice
	budget budget
	urgent bool
}

// A lane is a first-come, first-served queue.
type lane struct {
	need
	host    *host
	waiters list.List // of *waiter
	// pressed holds the waiters that have a deadline or a longest wait.
	pressed pressedHeap
	// heldByApp says that the lane last waited for an application bucket, and so
	// competes with other lanes.
	heldByApp bool
	// overtaken counts the urgent requests for the same operation since the lane was served.
	overtaken int
	// passed says that a newer normal request skipped the pace while the lane waited for it.
	passed bool
	// memo is shared by the lanes of one class.
	memo *memo
	// turn is the lane's place in the queue of the concurrency cap.
	turn capTurn
}

// A memo says that, in one pass over the lanes, the application buckets of a
// class held a lane up. They would hold up its other lanes as well.
type memo struct {
	pass  int
	until moment
}

// A waiter is one request in a lane. It gets exactly one verdict.
type waiter struct {
	arrival int
	since   moment
	// deadline is the context's, and leaveBy the sooner of that and the longest wait.
	deadline, leaveBy moment
	// hurryAt is when the pace stops holding the waiter's lane.
	hurryAt moment

	lane      *lane // nil once there is a verdict
	place     *list.Element
	heapIndex int

	decided chan struct{}
	ticket  ticket
	err     error
	waited  moment
}

func (l *lane) len() int       { return l.waiters.Len() }
func (l *lane) first() *waiter { return l.waiters.Front().Value.(*waiter) }
func (l *lane) last() *waiter  { return l.waiters.Back().Value.(*waiter) }

func (l *lane) stance() stance {
	const oneBatch = time.Second // goroutines that start together have queued within this time
	return stance{
		backlog:   l.len(),
		roundTrip: l.host.latency.slow(),
		sustained: l.last().since-l.first().since > oneBatch,
		hurryAt:   l.hurryAt(),
		owed:      l.owed(),
	}
}

func (l *lane) hurryAt() moment {
	switch {
	case l.passed:
		return 0
	case len(l.pressed) == 0:
		return never
	}
	return l.pressed[0].hurryAt
}

func (l *lane) owed() bool { return l.overtaken >= fairShare-1 }

func (h *host) laneLocked(n *need) *lane {
	for _, l := range h.lanes {
		if l.op == n.op && l.class == n.class {
			return l
		}
	}
	return nil
}

func (h *host) enqueueLocked(n *need, w *waiter) *lane {
	l := h.laneLocked(n)
	if l == nil {
		l = &lane{need: *n, host: h}
		if i := slices.IndexFunc(h.lanes, func(o *lane) bool { return o.class == n.class }); i >= 0 {
			l.memo = h.lanes[i].memo
		} else {
			l.memo = &memo{}
		}
		h.lanes = append(h.lanes, l)
	}
	h.arrivals++
	w.arrival, w.lane, w.place = h.arrivals, l, l.waiters.PushBack(w)
	if w.leaveBy != never {
		heap.Push(&l.pressed, w)
	}
	return l
}

// decideLocked takes w out of its lane and wakes it. With a nil err it must have its ticket.
func (h *host) decideLocked(w *waiter, err error) {
	l := w.lane
	l.waiters.Remove(w.place)
	if w.leaveBy != never {
		heap.Remove(&l.pressed, w.heapIndex)
	}
	if l.len() == 0 {
		l.pacer.cap.withdraw(&l.turn)
		i := slices.Index(h.lanes, l)
		h.lanes = slices.Delete(h.lanes, i, i+1)
	}
	w.lane, w.err, w.waited = nil, err, h.now-w.since
	close(w.decided)
}

// waitingLocked counts the waiters of the lanes that match.
func (h *host) waitingLocked(match func(*lane) bool) int {
	n := 0
	for _, l := range h.lanes {
		if match(l) {
			n += l.len()
		}
	}
	return n
}

// pressedHeap has the waiter that must hurry soonest on top.
type pressedHeap []*waiter

func (p pressedHeap) Len() int           { return len(p) }
func (p pressedHeap) Less(i, j int) bool { return p[i].hurryAt < p[j].hurryAt }

func (p pressedHeap) Swap(i, j int) {
	p[i], p[j] = p[j], p[i]
	p[i].heapIndex, p[j].heapIndex = i, j
}

func (p *pressedHeap) Push(x any) {
	w := x.(*waiter)
	w.heapIndex, *p = len(*p), append(*p, w)
}

func (p *pressedHeap) Pop() any {
	last := len(*p) - 1
	w := (*p)[last]
	(*p)[last], *p = nil, (*p)[:last]
	return w
}
