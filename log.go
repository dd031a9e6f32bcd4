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
	// Long waits and refusals come in crowds, so each kind of line comes once in this time.
	lineEvery = 10 * time.Second
)

// logHooks returns hooks that are silent in normal running.
func logHooks(logger *slog.Logger, clock clockwork.Clock) report.Hooks {
	if logger == nil {
		return report.Hooks{}
	}
	about := func(r report.Request) *slog.Logger {
		about := logger.With("host", r.Host, "operation", r.Operation, "key", r.Key)
		if r.Budget != "" {
			about = about.With("budget", r.Budget)
		}
		if r.Tenant != "" {
			about = about.With("tenant", r.Tenant)
		}
		return about
	}
	lines := throttle{clock: clock, last: map[lineKind]time.Time{}}
	return report.Hooks{
		Admission: func(a report.Admission) {
			refused := a.Outcome != report.Admitted && a.Outcome != report.Cancelled
			long := a.Waited >= longNormalWait || a.Waited >= longUrgentWait && a.Priority == priority.High
			switch {
			case !refused && !long, !lines.due(lineKind{a.Priority, refused}):
			case refused:
				about(a.Request).Warn("riotlimit: request refused", "priority", a.Priority.String(), "waited", a.Waited, "outcome", a.Outcome, "held_by", a.Limit)
			default:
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
				about(b.Request).Info("riotlimit: Riot accepts the key again")
			} else {
				about(b.Request).Warn("riotlimit: Riot rejects the key")
			}
		},
	}
}

type lineKind struct {
	priority priority.Level
	refused  bool
}

// A throttle lets one line of each kind through in lineEvery.
type throttle struct {
	clock clockwork.Clock

	mu   sync.Mutex // guards last
	last map[lineKind]time.Time
}

func (t *throttle) due(kind lineKind) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	if now.Sub(t.last[kind]).Abs() < lineEvery {
		return false
	}
	t.last[kind] = now
	return true
}
