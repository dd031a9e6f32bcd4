package riotlimit

import (
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
)

const (
	// A person notices this much on a page.
	longUrgentWait = time.Second
	// A crawl always queues, and on a development key for up to its 120 s window.
	longNormalWait = 150 * time.Second
	// Long waits come in crowds, so each priority logs one in this time.
	waitLineEvery = 10 * time.Second
)

// logHooks returns hooks that are silent in normal running.
func logHooks(logger *slog.Logger, clock clockwork.Clock) report.Hooks {
	if logger == nil {
		return report.Hooks{}
	}
	about := func(r report.Request) *slog.Logger {
		return logger.With("host", r.Host, "operation", r.Operation, "key", r.Key)
	}
	waits := waitLines{clock: clock, last: map[priority.Level]time.Time{}}
	return report.Hooks{
		Admission: func(a report.Admission) {
			if waits.due(a) {
				about(a.Request).Warn("riotlimit: long wait", "priority", a.Priority.String(), "waited", a.Waited, "outcome", a.Outcome)
			}
		},
		Reply: func(r report.Reply) {
			if r.Status == http.StatusTooManyRequests {
				about(r.Request).Warn("riotlimit: 429 from Riot", "type", r.LimitType, "retry_after", r.RetryAfter, "trace_id", r.TraceID)
			}
		},
		LimitChange: func(c report.LimitChange) {
			if c.Old != "" {
				about(c.Request).Info("riotlimit: limit changed", "scope", c.Scope, "old", c.Old, "new", c.New)
			}
		},
		Bench: func(b report.Bench) {
			if b.Recovered {
				about(b.Request).Info("riotlimit: key back in use")
			} else {
				about(b.Request).Warn("riotlimit: key benched after three 401s")
			}
		},
	}
}

type waitLines struct {
	clock clockwork.Clock

	mu   sync.Mutex // guards last
	last map[priority.Level]time.Time
}

func (w *waitLines) due(a report.Admission) bool {
	if a.Waited < longUrgentWait || a.Priority == priority.Normal && a.Waited < longNormalWait {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.clock.Now()
	if now.Sub(w.last[a.Priority]).Abs() < waitLineEvery {
		return false
	}
	w.last[a.Priority] = now
	return true
}
