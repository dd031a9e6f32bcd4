package call

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"
)

// Terms say how a request waits.
type Terms struct {
	Urgent         bool
	Budget, Tenant string
	// WaitLeft is what is unspent of the longest time in queues and between attempts, or Forever.
	WaitLeft time.Duration
	// WantedIn, if not 0, is how much time the most hurried of the callers who share the request had left.
	WantedIn time.Duration
}

// Terms returns the request's own terms, as loosened by the callers who share it.
func (c *Call) Terms() Terms {
	level := c.Settings.Priority
	if c.hasPriority {
		level = c.priority
	}
	terms := Terms{
		Urgent:   level > 0,
		Budget:   cmp.Or(c.Hints.Budget, c.Settings.Budget),
		Tenant:   c.Hints.Tenant,
		WaitLeft: min(cmp.Or(c.Hints.maxWait, Forever), cmp.Or(c.Settings.MaxWait, Forever), Forever),
	}
	if terms.WaitLeft < Forever {
		terms.WaitLeft = max(terms.WaitLeft-c.Queued-c.Backoff, 0)
	}
	if c.joiners == nil {
		return terms
	}
	c.joiners.mu.Lock()
	defer c.joiners.mu.Unlock()
	if c.joiners.terms == nil {
		return terms
	}
	return terms.loosen(*c.joiners.terms)
}

// loosen returns terms under which neither caller is held up by the other.
func (t Terms) loosen(by Terms) Terms {
	if by.Budget != t.Budget {
		t.Budget = ""
	}
	t.Urgent, t.Tenant, t.WaitLeft = t.Urgent || by.Urgent, by.Tenant, max(t.WaitLeft, by.WaitLeft)
	t.WantedIn = min(cmp.Or(t.WantedIn, Forever), cmp.Or(by.WantedIn, Forever))
	return t
}

// joiners holds the terms of the callers who wait for another's request.
type joiners struct {
	changed chan struct{}

	mu    sync.Mutex // guards terms
	terms *Terms     // nil while there are none
}

// Fork returns a copy of req under ctx, with a record of its own, that other callers may share.
func (c *Call) Fork(ctx context.Context, req *http.Request) (*http.Request, *Call) {
	fork := &Call{Description: c.Description, Keys: c.Keys, Queued: c.Queued, Backoff: c.Backoff, Attempts: c.Attempts}
	fork.joiners = &joiners{changed: make(chan struct{}, 1)}
	target := *c.URL // the caller may change its own once it has left
	fork.URL = &target
	req = req.Clone(context.WithValue(ctx, callKey{}, fork))
	req.Cancel = nil //nolint:staticcheck // it is one caller's
	return req, fork
}

// Adopt takes over the story of a fork that has ended.
func (c *Call) Adopt(fork *Call) {
	c.Key, c.Attempts, c.Queued, c.Backoff = fork.Key, fork.Attempts, fork.Queued, fork.Backoff
}

// Share adds a caller to a record from Fork. Any goroutine may call it.
func (c *Call) Share(terms Terms) {
	j := c.joiners
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.terms != nil {
		terms = j.terms.loosen(terms)
	}
	j.terms = &terms
	select {
	case j.changed <- struct{}{}:
	default:
	}
}

// TermsChanged receives after the terms or the deadline may have changed.
func (c *Call) TermsChanged() <-chan struct{} {
	if c.joiners == nil {
		return nil
	}
	return c.joiners.changed
}

// InFlight reports whether an attempt has left and has no reply yet. Any goroutine may call it.
func (c *Call) InFlight() bool { return c.inFlight.Load() }
