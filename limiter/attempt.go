package limiter

import (
	"errors"
	"net/http"
	"time"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/limiter/internal/queue"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
	"github.com/riotlimit/riotlimit/report"
)

// An attempt is one request's way through the pacer: it waits for a permit,
// passes the ledger, is sent, and ends its permit.
type attempt struct {
	pacer *Pacer
	cap   *Cap // nil unless one is below the pacer
	req   *http.Request
	call  *call.Call

	permit queue.Permit
	settle func(Settlement) // nil unless the ledger must hear how it ended
	sent   bool

	changes []report.LimitChange // that the reply made to the limits
}

func (a *attempt) run() (*http.Response, error) {
	resp, err := a.send()
	if !a.sent {
		return nil, err
	}
	c, hooks := a.call, &a.pacer.config.Hooks
	if resp == nil || resp.StatusCode >= http.StatusTooManyRequests {
		c.RetryIn, _ = a.pacer.estimate(a.req, c)
	}
	for _, change := range a.changes {
		change.Request = event.Request(c)
		event.Fire(hooks.LimitChange, change, resp)
	}
	event.Reply(hooks.Reply, c, resp, a.permit.Took())
	return resp, err
}

// send ends the permit even if a hook, the ledger or the base panics.
func (a *attempt) send() (resp *http.Response, err error) {
	defer func() { a.end(resp, err) }()
	c := a.call
	c.Paced, c.Key = true, nil
	queued := c.Queued
	if err = a.admit(); err == nil {
		c.Key = a.permit.Key
	}
	a.reportAdmission(c.Queued-queued, err)
	if err != nil {
		return nil, err
	}
	if a.cap != nil {
		c.PlacedIn = a.cap
	}
	a.sent, c.HadTurn = true, true
	return a.pacer.next.Send(a.req, c)
}

// admit waits until the request may leave.
func (a *attempt) admit() error {
	p, c := a.pacer, a.call
	if err := call.Err(a.req); err != nil {
		return err
	}
	if ring := c.Keys.Ring; ring != nil { // waiters must look again whenever its keys change
		ring.Watch(p.hosts)
	}
	r := p.request(a.req, c, a.cap)
	waited, err := p.hosts.Ask(c.Host, p.clock, &r, &a.permit, a.wait)
	c.Twins = call.Twins{} // from here on it goes its own way
	c.Queued += waited
	for err == nil {
		var delay time.Duration
		if !a.findCap() {
			if delay = a.claim(); delay <= 0 {
				return call.Err(a.req) // it may be admitted and cancelled at once
			}
		}
		r = p.request(a.req, c, a.cap)
		waited, err = a.permit.Defer(delay, &r, a.wait)
		c.Queued += waited
	}
	return call.WithCause(a.req.Context(), err)
}

func (a *attempt) wait(ready <-chan struct{}) error {
	return a.pacer.next.Wait(a.req, a.call, ready, a.call.WaitLeft())
}

// findCap reports whether a cap has newly been found below the pacer. Behind
// middleware that happens only once a first request has reached it, and requests
// that were already waiting must then ask again, for a place too.
func (a *attempt) findCap() bool {
	if a.cap != nil {
		return false
	}
	a.cap, _ = a.pacer.next.Below().(*Cap)
	return a.cap != nil
}

// claim asks the ledger, if there is one. It returns how long to wait before asking
// again, or 0 if the request may leave.
func (a *attempt) claim() time.Duration {
	p := a.pacer
	if p.config.Ledger == nil {
		return 0
	}
	start := p.clock.Now()
	grant, err := p.config.Ledger.Claim(a.req.Context(), claimFor(a.call, &a.permit))
	a.call.Queued += max(p.clock.Since(start), 0)
	p.ledgerAnswers.Store(err == nil)
	if err == nil && grant.Wait > 0 {
		return grant.Wait
	}
	a.settle = grant.Settle
	return 0
}

// end gives back whatever the attempt holds. resp is nil if no reply came.
func (a *attempt) end(resp *http.Response, err error) {
	a.call.PlacedIn = nil
	if !a.sent {
		_ = call.Fail(a.req, nil)
	}
	settlement := Settlement{Margin: quota.LateArrival}
	switch {
	case a.permit.Key == nil:
	case !a.sent:
		a.permit.Cancel()
		settlement = Settlement{Unsent: true}
	case resp != nil:
		info := headers.Parse(resp.Header)
		a.changes = a.permit.Answer(queue.Reply{Info: info, Status: resp.StatusCode, URL: a.req.URL, IgnoreCounts: a.pacer.config.IgnoreCounts})
		if a.settle != nil {
			settlement = settlementFor(&a.permit, info)
		}
	default:
		a.permit.Lose(call.Err(a.req), err)
	}
	if a.settle != nil {
		a.settle(settlement)
	}
}

func (a *attempt) reportAdmission(waited time.Duration, err error) {
	hook := a.pacer.config.Hooks.Admission
	if hook == nil || errors.Is(err, report.ErrBadRequest) || errors.Is(err, call.ErrMerged) { // the cache reports a merge
		return
	}
	admission := report.Admission{Request: event.Request(a.call), Outcome: report.Admitted, Waited: waited}
	if refused := (*report.RefusedError)(nil); errors.As(err, &refused) {
		admission.Outcome, admission.Limit = refused.Outcome, refused.Limit
	} else if err != nil {
		admission.Outcome = report.Cancelled
	}
	hook(admission)
}
