package limiter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/report"
)

// enter returns c's host after its lockBehind, and fills in what c needs of it.
func (p *Pacer) enter(c *call.Call, n *need) (h *host, keys []*apikey.Key, err error) {
	n.pacer, n.keys, n.urgent = p, c.Keys, c.Hints.Urgent
	if n.budget, err = p.budget(c.Hints.Budget); err != nil {
		return nil, nil, err
	}
	if keys, err = n.keys.Keys(); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", report.ErrBadRequest, err)
	}
	if h = p.registry.lockBehind(c.Host); h == nil {
		return nil, nil, refusal(c, report.TooManyHosts, fmt.Sprintf("limit of %d hosts in use", mostHosts), 0)
	}
	if n.keys.Ring == nil {
		if !h.hasRoomForLocked(keys[0]) {
			h.mu.Unlock()
			return nil, nil, refusal(c, report.TooManyKeys, fmt.Sprintf("limit of %d keys in use on a host", mostKeysPerHost), 0)
		}
		n.keys.Prefer = h.accountLocked(keys[0], p).key // one key, one lane
	}
	n.op = h.operationLocked(&c.Route)
	return h, keys, nil
}

func refusal(c *call.Call, outcome report.Outcome, limit string, wait time.Duration) error {
	return &report.RefusedError{Outcome: outcome, Host: c.Host, Operation: c.Route.Operation, Limit: limit, Wait: wait}
}

// admit waits until c may leave. It then has filled in t, and holds a place under the cap.
func (p *Pacer) admit(c *call.Call, t *ticket) error {
	if err := c.Err(); err != nil {
		return err
	}
	var n need
	h, keys, err := p.enter(c, &n)
	if err != nil {
		return err
	}
	if h.issueByShortcutLocked(t, &n, keys) || h.issueAtOnceLocked(t, &n, keys) {
		h.mu.Unlock()
		return nil
	}
	w := h.queueLocked(c, &n, keys)
	h.mu.Unlock()
	h.await(c, w)
	c.Queued += w.waited
	*t = w.ticket
	return w.err
}

func (h *host) issueAtOnceLocked(t *ticket, n *need, keys []*apikey.Key) bool {
	if h.catchUpLocked(); len(h.lanes) > 0 {
		return false
	}
	o := h.soonestLocked(n, keys, stance{backlog: 1, roundTrip: h.latency.slow(), hurryAt: never})
	if o.at > h.now || !n.pacer.cap.tryTake() {
		return false
	}
	*t = h.issueLocked(n, o.key, o.chain)
	return true
}

func (h *host) queueLocked(c *call.Call, n *need, keys []*apikey.Key) *waiter {
	w := &waiter{since: h.now, hurryAt: never, decided: make(chan struct{})}
	w.deadline = min(h.now+c.TimeLeft(h.clock), never)
	w.leaveBy = min(h.now+c.WaitLeft(), w.deadline)
	l := h.enqueueLocked(n, w)
	if w.leaveBy != never {
		likely, sure := h.rivalsLocked(n)
		h.judgeLocked(w, keys, l.len(), likely, sure)
	}
	// Joining the back of a lane changes nothing, unless that hurries it.
	if w.lane != nil && (l.len() == 1 || w.hurryAt < h.wakeAt) {
		h.dispatchLocked()
	}
	most := n.pacer.config.QueueLength
	if w.lane != nil && h.waitingLocked(func(o *lane) bool { return o.urgent == n.urgent }) > most {
		wait := h.forecastLocked(n, keys, l.len(), n.paced()).at - h.now
		h.decideLocked(w, h.refusalLocked(l, report.QueueFull, fmt.Sprintf("queue length of %d", most), wait))
		h.dispatchLocked()
	}
	return w
}

// await returns once w has its verdict.
func (h *host) await(c *call.Call, w *waiter) {
	select {
	case <-w.decided:
		return
	default:
	}
	outOfPatience, stop := c.MaxWaitTimer(h.clock)
	defer stop()
	select {
	case <-w.decided:
		return
	case <-c.Done():
	case <-outOfPatience:
	}

	h.lock()
	defer h.mu.Unlock()
	err := c.Err()
	if err == nil {
		h.dispatchLocked() // its turn may have come at this very moment
	}
	if w.lane == nil {
		return
	}
	if err == nil || errors.Is(err, context.DeadlineExceeded) {
		err = h.timedOutLocked(w.lane, err)
	}
	h.decideLocked(w, err)
	h.dispatchLocked()
}

// timedOutLocked explains a wait that no forecast saw would be too long.
func (h *host) timedOutLocked(l *lane, contextErr error) error {
	outcome := report.PastMaxWait
	if contextErr != nil {
		outcome = report.PastDeadline
	}
	keys, err := l.keys.Keys()
	if err != nil || l.turn.queued() {
		return h.refusalLocked(l, outcome, capObstacle, 0)
	}
	f := h.forecastLocked(&l.need, keys, 1, false)
	reserves := func(b *bucket) bool { return b.sparesAt(h.now, l.stance()) > h.now }
	if f.bucket == nil && !l.urgent && slices.ContainsFunc(h.chainLocked(keys[0], &l.need), reserves) {
		return h.refusalLocked(l, outcome, "room kept for urgent requests", 0)
	}
	return h.refusalLocked(l, outcome, f.obstacle(h.now), f.at-h.now)
}

// An outlook says which wait to estimate.
type outlook bool

const (
	likelyWait outlook = true  // behind the queue, and at the pace
	leastWait  outlook = false // for the limits and pauses alone
)

// estimate returns how long c would wait if it were sent now.
func (p *Pacer) estimate(c *call.Call, which outlook) (time.Duration, error) {
	var n need
	h, keys, err := p.enter(c, &n)
	if err != nil {
		return 0, err
	}
	defer h.mu.Unlock()
	if h.catchUpLocked(); which == leastWait {
		return h.forecastLocked(&n, keys, 1, false).at - h.now, nil
	}
	ahead, _ := h.rivalsLocked(&n)
	if l := h.laneLocked(&n); l != nil {
		ahead += l.len()
	}
	return h.forecastLocked(&n, keys, ahead+1, n.paced()).at - h.now, nil
}
