package limiter

import (
	"encoding/hex"
	"net/http"
	"time"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/report"
)

const (
	// While the ledger grants at once, this many claims for an operation may be
	// out, which hides its round trip. Once it makes us wait, one may: the queue
	// then stays here, where priority applies, and processes take turns.
	mostOpenClaims = 8
	// A process slows its pace by this share of its peers' rate. Being below 1,
	// it lets a newcomer win its share from a process that had the whole key.
	yieldToPeers = 0.9

	ledgerObstacle = "limits shared with other processes"
)

// ledgerState is a bucket's view of the ledger. The zero value means that there is none.
type ledgerState struct {
	open      [2]int // claims that are out or waiting: normal, urgent
	contended bool
	fullUntil moment // the ledger would book nothing before then
	working   bool
	since     moment // from when the ledger's record is complete
}

func levelIndex(urgent bool) int {
	if urgent {
		return 1
	}
	return 0
}

func (s *ledgerState) enter(urgent bool) { s.open[levelIndex(urgent)]++ }

func (s *ledgerState) crowded(urgent bool) bool {
	open := s.open[levelIndex(urgent)]
	return open >= mostOpenClaims || open > 0 && s.contended && !urgent
}

// covers reports whether the ledger knows all that our peers sent in the last span.
func (s *ledgerState) covers(now moment, span time.Duration) bool {
	return s.working && now-s.since >= span
}

// claim asks the ledger for a.ticket's slots, and waits for those that it books.
// It reports false if the request must queue again.
func (a *pass) claim(p *Pacer, c *call.Call) (mayLeave bool, err error) {
	t := &a.ticket
	claim, start := t.describe(c), p.clock.Now()
	defer t.leaveLedger(c)
	claim.Within = min(c.WaitLeft(), c.TimeLeft(p.clock))
	grant, err := p.config.Ledger.Claim(c, claim)
	c.Queued += max(p.clock.Since(start), 0)
	if t.noteGrant(grant, err == nil); err != nil {
		return true, nil
	}
	switch a.grant = grant; {
	case grant.Settle != nil && grant.Wait == 0:
		return true, nil
	case grant.Wait > c.WaitLeft():
		return false, refusal(c, report.PastMaxWait, ledgerObstacle, grant.Wait)
	case grant.Wait >= c.TimeLeft(p.clock):
		return false, refusal(c, report.PastDeadline, ledgerObstacle, grant.Wait)
	case grant.Settle == nil:
		return false, nil
	}
	err = a.sleep(p, c, grant.Wait)
	return max(t.pausesLeft()) == 0, err
}

// sleep waits for shared quota, without a place under the cap.
func (a *pass) sleep(p *Pacer, c *call.Call, wait time.Duration) error {
	a.placed = false
	p.cap.release()
	timer := p.clock.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.Chan():
		c.Queued += wait
	case <-c.Done():
	}
	err := p.cap.take(c)
	a.placed = err == nil
	return err
}

func (t *ticket) describe(c *call.Call) Claim {
	t.host.mu.Lock()
	defer t.host.mu.Unlock()
	windows := func(b *bucket) (all []headers.Window) {
		for _, l := range b.limits() {
			all = append(all, headers.Window{Limit: l.Most, Span: l.Span})
		}
		return all
	}
	return Claim{
		Key:       hex.EncodeToString(t.key.ID[:]),
		Host:      c.Host,
		Operation: t.host.operationLocked(&c.Route).name,
		App:       windows(t.chain.app()),
		Method:    windows(t.chain.method()),
		Lease:     longestFlight + lostMargin,
	}
}

func (t *ticket) noteGrant(grant Grant, working bool) {
	h := t.host
	h.lock()
	defer h.mu.Unlock()
	for _, b := range t.chain[:2] {
		b.ledger.working, b.ledger.since = working, h.now-grant.Unbroken
	}
	method := &t.chain.method().ledger
	if method.contended = grant.Wait > 0; working && grant.Settle == nil {
		method.fullUntil = h.now + max(grant.Wait, time.Millisecond)
	}
}

func (t *ticket) leaveLedger(c *call.Call) {
	h := t.host
	h.lock()
	defer h.mu.Unlock()
	t.sentAt = h.now
	t.chain.method().ledger.open[levelIndex(c.Hints.Urgent)]--
	h.dispatchLocked()
}

func (t *ticket) pausesLeft() (app, method time.Duration) {
	h := t.host
	h.lock()
	defer h.mu.Unlock()
	return max(t.chain.app().pausedUntil-h.now, 0), max(t.chain.method().pausedUntil-h.now, 0)
}

func (a *pass) settlement(resp *http.Response) Settlement {
	if !a.sent {
		return Settlement{Unsent: true}
	}
	if resp == nil {
		return Settlement{Margin: lostMargin}
	}
	info := headers.Parse(resp.Header)
	s := Settlement{App: info.App, Method: info.Method}
	s.AppPause, s.MethodPause = a.ticket.pausesLeft()
	return s
}
