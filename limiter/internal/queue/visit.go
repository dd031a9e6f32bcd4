package queue

import (
	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// Waiting counts requests by priority.
type Waiting struct{ Normal, Urgent int }

func (w *Waiting) add(l *line) {
	if l.Urgent {
		w.Urgent += l.len()
	} else {
		w.Normal += l.len()
	}
}

// A View shows one bucket to a snapshot. It is valid only while it is being visited.
type View struct {
	Now quota.Time
	Key *apikey.Key
	// Operation is empty for the application bucket.
	Operation string
	Bucket    *quota.Bucket
	// PausedUntil is the end of the last pause, for either priority.
	PausedUntil quota.Time
	// Budgets holds each budget's share of the bucket, by name.
	Budgets map[string]*quota.Bucket
	// Waiting counts the requests that may take a slot here.
	Waiting Waiting
}

// Name returns the host's routing value.
func (h *Host) Name() string { return h.name }

// Visit shows each bucket to visit, under the host's lock, and returns how many
// requests wait in all. It leaves out a key that was replaced, once its quota is whole.
func (h *Host) Visit(visit func(View)) (all Waiting) {
	h.lock()
	defer h.unlock()
	now := h.time.now
	for _, a := range h.accounts {
		if a.key.Retired() && a.idle(now) {
			continue
		}
		visit(a.view(now, "", a.app))
		for operation, c := range a.chains {
			visit(a.view(now, operation, c.method()))
		}
	}
	for _, l := range h.lines {
		all.add(l)
	}
	return all
}

func (a *account) view(now quota.Time, operation string, b *bucket) View {
	v := View{Now: now, Key: a.key, Operation: operation, Bucket: &b.quota, PausedUntil: b.pausedUntil(false), Budgets: map[string]*quota.Bucket{}}
	b.quota.Advance(now)
	for budget, share := range b.shares {
		share.quota.Advance(now)
		v.Budgets[budget.Name] = &share.quota
	}
	for _, l := range a.lines {
		if operation == "" || operation == l.Operation {
			v.Waiting.add(l)
		}
	}
	return v
}
