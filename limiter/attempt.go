package limiter

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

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

	changes []queue.Change // that the reply made to the limits
}

func (a *attempt) run() (*http.Response, error) {
	resp, err := a.send()
	if !a.sent {
		return nil, err
	}
	c, hooks := a.call, &a.pacer.config.Hooks
	if resp == nil || resp.StatusCode >= http.StatusTooManyRequests {
		c.RetryIn, _, _ = a.pacer.estimate(a.req, c) // an error would have met the attempt itself
	}
	for _, change := range a.changes {
		e := report.LimitChange{Request: event.Request(c), Scope: change.Scope, Old: limitsText(change.Old), New: limitsText(change.New)}
		event.Fire(hooks.LimitChange, e, resp)
	}
	event.Reply(hooks.Reply, c, resp, a.permit.Took())
	return resp, err
}

// send ends the permit even if a hook, the ledger or the base panics.
func (a *attempt) send() (resp *http.Response, err error) {
	defer func() { a.end(resp) }()
	c := a.call
	c.Paced, c.Key = true, nil
	waited, err := a.admit()
	c.Queued += waited
	if err == nil {
		c.Key = a.permit.Key
	}
	a.reportAdmission(waited, err)
	if err != nil {
		return nil, err
	}
	if a.cap != nil {
		c.PlacedIn = a.cap
	}
	a.sent = true
	return a.pacer.next.Send(a.req, c)
}

// admit waits until the request may leave, and returns how long that took.
func (a *attempt) admit() (waited time.Duration, err error) {
	p, c := a.pacer, a.call
	r, err := p.request(a.req, c, a.cap)
	if err == nil {
		err = call.Err(a.req)
	}
	if err != nil {
		return 0, err
	}
	if ring := c.Keys.Ring; ring != nil && ring != p.watched.Load() {
		ring.Watch(p.hosts)
		p.watched.Store(ring)
	}
	w := p.hosts.Ask(c.Host, p.clock, &r, &a.permit)
	for {
		if w != nil {
			a.await(w, waited)
			a.permit, waited, err = w.Verdict()
			if err != nil {
				return waited, a.explain(err)
			}
		}
		var wait time.Duration
		if !a.findCap() {
			wait = a.claim(&waited)
			if wait <= 0 {
				return waited, call.Err(a.req) // it may be admitted and cancelled at once
			}
		}
		r, _ = p.request(a.req, c, a.cap) // its budget was known the first time
		w, a.permit = a.permit.Defer(wait, &r), queue.Permit{}
	}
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

// claim asks the ledger, if there is one, and adds the time that takes to waited.
// It returns how long to wait before asking again, or 0 if the request may leave.
func (a *attempt) claim(waited *time.Duration) time.Duration {
	p := a.pacer
	if p.config.Ledger == nil {
		return 0
	}
	start := p.clock.Now()
	grant, err := p.config.Ledger.Claim(a.req.Context(), claimFor(a.call, &a.permit))
	p.ledgerAnswers.Store(err == nil)
	*waited += max(p.clock.Since(start), 0)
	if err == nil && grant.Wait > 0 {
		return grant.Wait
	}
	a.settle = grant.Settle
	return 0
}

// await returns once w, whose request has waited for some time already, has its verdict.
func (a *attempt) await(w *queue.Waiter, waited time.Duration) {
	select {
	case <-w.Decided(): // a waiter that was refused at once may have no host to leave
		return
	default:
	}
	clock := a.pacer.clock
	start := clock.Now().Add(-waited)
	for {
		waitLeft := a.call.Terms().WaitLeft
		if waitLeft < call.Forever {
			waitLeft -= clock.Since(start)
		}
		timeUp, stop := call.After(clock, waitLeft)
		select {
		case <-a.call.TermsChanged():
			stop()
			r, _ := a.pacer.request(a.req, a.call, a.cap) // new terms keep the budget, or have none
			w.Update(r)
			continue
		case <-w.Decided():
		case <-timeUp:
			w.Expire(report.PastMaxWait)
		case <-a.req.Context().Done():
			a.leave(w)
		case <-call.Cancelled(a.req):
			a.leave(w)
		}
		stop()
		return
	}
}

func (a *attempt) leave(w *queue.Waiter) {
	if err := call.Err(a.req); errors.Is(err, context.DeadlineExceeded) {
		w.Expire(report.PastDeadline)
	} else {
		w.Cancel(err)
	}
}

// explain adds the cause of a context's end to the error that ended the wait.
func (a *attempt) explain(err error) error {
	select {
	case <-a.req.Context().Done():
		return call.WithCause(a.req.Context(), err)
	default:
		return err
	}
}

// end gives back whatever the attempt holds. resp is nil if no reply came.
func (a *attempt) end(resp *http.Response) {
	a.call.PlacedIn = nil
	if !a.sent {
		_ = call.Fail(a.req, nil)
	}
	settlement := Settlement{Margin: quota.LostMargin}
	switch {
	case a.permit.Key == nil:
	case !a.sent:
		a.permit.Cancel()
		settlement = Settlement{Unsent: true}
	case resp == nil && call.Err(a.req) != nil:
		a.permit.HangUp(errors.Is(call.Err(a.req), context.DeadlineExceeded))
	case resp == nil:
		a.permit.Fail()
	default:
		kind, info := readReply(resp)
		var app, method [2]quota.Count // Riot's limits rarely have more windows
		ignore := a.pacer.config.IgnoreCounts
		a.changes = a.permit.Answer(queue.Reply{
			Kind: kind, RetryAfter: info.RetryAfter,
			App: appendCounts(app[:0], info.App, ignore), Method: appendCounts(method[:0], info.Method, ignore),
		})
		if a.settle != nil {
			settlement = settlementFor(&a.permit, info)
		}
	}
	if a.settle != nil {
		a.settle(settlement)
	}
}

func (a *attempt) reportAdmission(waited time.Duration, err error) {
	hook := a.pacer.config.Hooks.Admission
	if hook == nil || errors.Is(err, report.ErrBadRequest) {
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

// limitsText writes limits as Riot does.
func limitsText(limits []quota.Limit) string {
	pairs := make([]string, len(limits))
	for i, l := range limits {
		pairs[i] = l.String()
	}
	return strings.Join(pairs, ",")
}
