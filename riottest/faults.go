package riottest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// A Fault takes the place of the service's answer. The request still counts
// against the limits.
type Fault struct {
	// Operation picks the requests that it hits. Empty means all.
	Operation string
	// It lasts For this long from when it is scripted. Without For, it hits the
	// next Times requests, by default one.
	For   time.Duration
	Times int

	// Status is the reply's. With 0 the service answers as usual, after Delay.
	Status int
	// LimitType and RetryAfter fill X-Rate-Limit-Type and Retry-After, unless empty.
	LimitType, RetryAfter string
	// Bare leaves out the limits and counts.
	Bare bool
	// Drop ends the connection without a reply.
	Drop bool
	// Delay holds the reply back.
	Delay time.Duration
}

type scripted struct {
	Fault
	until time.Time
}

// Script queues faults. A request meets the first that is still in force for its operation.
func (g *Gateway) Script(faults ...Fault) error {
	for _, f := range faults {
		if f.Operation != "" && !knownOperation(f.Operation) {
			return fmt.Errorf("riottest: unknown operation %q", f.Operation)
		}
		if f.Status != 0 && (f.Status < 200 || f.Status > 999) {
			return fmt.Errorf("riottest: %d is not the status of a reply", f.Status)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, f := range faults {
		f.Times = cmp.Or(f.Times, 1)
		g.faults = append(g.faults, &scripted{f, g.config.Clock.Now().Add(f.For)})
	}
	return nil
}

func (g *Gateway) nextFaultLocked(a Arrival) Fault {
	g.faults = slices.DeleteFunc(g.faults, func(s *scripted) bool {
		return s.For > 0 && !a.At.Before(s.until) || s.For <= 0 && s.Times <= 0
	})
	for _, s := range g.faults {
		if s.Operation == "" || s.Operation == "*" || s.Operation == a.Operation {
			s.Times--
			return s.Fault
		}
	}
	return Fault{}
}

func (f Fault) write(w http.ResponseWriter) {
	h := w.Header()
	if f.Bare {
		clear(h)
	}
	if f.LimitType != "" {
		h.Set("X-Rate-Limit-Type", f.LimitType)
	}
	if f.RetryAfter != "" {
		h.Set("Retry-After", f.RetryAfter)
	}
	writeError(w, f.Status, http.StatusText(f.Status))
}
