// Package event says what became of a request, and tells the user's hooks.
package event

import (
	"errors"
	"net/http"
	"time"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
)

// Request names c's request in an event.
func Request(c *call.Call) report.Request {
	r := report.Request{Host: c.Host, Operation: c.Route.Operation, Key: c.KeyLabel(), Budget: c.Budget(), Tenant: c.Hints.Tenant}
	if c.Urgent() {
		r.Priority = priority.High
	}
	return r
}

// Status returns 0 if no reply came.
func Status(resp *http.Response) int {
	if resp == nil {
		return 0
	}
	return resp.StatusCode
}

// IsRefusal reports whether err says that one of our layers did not send the request.
func IsRefusal(err error) bool {
	if err == nil {
		return false
	}
	var refused *report.RefusedError
	return errors.As(err, &refused) || errors.Is(err, report.ErrBadRequest) || errors.Is(err, call.ErrMerged)
}

// Reply reports the end of an attempt. resp is nil if no reply came.
func Reply(hook func(report.Reply), c *call.Call, resp *http.Response, took time.Duration) {
	if hook == nil {
		return
	}
	reply := report.Reply{Request: Request(c), Status: Status(resp), Took: max(took, 0)}
	if reply.Status >= http.StatusBadRequest {
		info := headers.Parse(resp.Header)
		reply.LimitType, reply.TraceID, reply.RetryAfter = info.LimitType, info.TraceID, info.RetryAfter
	}
	Fire(hook, reply, resp)
}

// Fire calls hook, if there is one. Should it panic, nobody else would close
// resp, so Fire does.
func Fire[E any](hook func(E), e E, resp *http.Response) {
	if hook == nil {
		return
	}
	returned := false
	defer func() {
		if !returned && resp != nil {
			_ = resp.Body.Close()
		}
	}()
	hook(e)
	returned = true
}

// Join returns hooks that call those of a and then those of b.
func Join(a, b report.Hooks) report.Hooks {
	return report.Hooks{
		Admission:   both(a.Admission, b.Admission),
		Reply:       both(a.Reply, b.Reply),
		Retry:       both(a.Retry, b.Retry),
		LimitChange: both(a.LimitChange, b.LimitChange),
		Bench:       both(a.Bench, b.Bench),
		CacheUse:    both(a.CacheUse, b.CacheUse),
	}
}

func both[E any](first, second func(E)) func(E) {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func(e E) {
		first(e)
		second(e)
	}
}
