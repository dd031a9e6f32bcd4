package limiter

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// HostState is one host in a snapshot.
type HostState struct {
	Host   string
	Queued Queued
	// Buckets are in order of key and operation. A key that was replaced leaves once its quota is whole.
	Buckets []BucketState
}

// Queued counts waiting requests by priority.
type Queued struct{ Normal, High int }

// BucketState is the application or method limit of one key on one host.
type BucketState struct {
	// Key is the key's label.
	Key string
	// Operation is empty for the application limit.
	Operation string
	// Windows are shortest first. There are none while a method's limit is unknown.
	Windows []WindowState
	// Pause is what is left of a pause that Riot asked for.
	Pause time.Duration
	// Queued counts the requests that may take a slot here. One that any key
	// of a pool may serve counts under each of them.
	Queued Queued
}

// WindowState is one window of a bucket.
type WindowState struct {
	Limit int
	Span  time.Duration
	// Used is the most that Riot can have counted, requests in flight included.
	Used, Remaining int
	// Reset is the time until Remaining rises, or 0 if nothing is used.
	Reset time.Duration
}

// Snapshot returns the state of every host, in order of name. It does not wait for any request.
func (r *Registry) Snapshot() []HostState {
	hosts := r.all()
	var all []HostState
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		all = append(all, hosts[name].snapshot())
	}
	return all
}

func (h *host) snapshot() HostState {
	h.lock()
	defer h.mu.Unlock()
	state := HostState{Host: h.name}
	queued := map[*bucket]Queued{}
	for _, l := range h.lanes {
		state.Queued = state.Queued.plus(l)
		keys, _ := l.keys.Keys() // an error leaves none
		for _, key := range keys {
			for _, b := range h.chainLocked(key, &l.need) {
				queued[b] = queued[b].plus(l)
			}
		}
	}
	operations := slices.Clone(listed)
	for _, op := range h.unlisted {
		operations = append(operations, *op)
	}
	for _, a := range h.accounts {
		if a.key.Retired() && a.idle(h.now) {
			continue
		}
		add := func(operation string, b *bucket) {
			state.Buckets = append(state.Buckets,
				BucketState{a.key.Label, operation, b.windowStates(h.now), max(b.pausedUntil-h.now, 0), queued[b]})
		}
		add("", &a.app)
		for _, op := range operations {
			if op.index < len(a.chains) && a.chains[op.index] != nil {
				add(op.name, a.chains[op.index].method())
			}
		}
	}
	slices.SortFunc(state.Buckets, func(a, b BucketState) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Operation, b.Operation))
	})
	return state
}

func (q Queued) plus(l *lane) Queued {
	if l.urgent {
		q.High += l.len()
	} else {
		q.Normal += l.len()
	}
	return q
}

func (b *bucket) windowStates(now moment) []WindowState {
	var all []WindowState
	for i := range b.windows {
		w := &b.windows[i]
		used := w.used(now, b.inFlight)
		state := WindowState{Limit: w.Most, Span: w.Span, Used: used, Remaining: max(w.Most-used, 0)}
		if used > 0 {
			state.Reset = min(w.roomAt(now, b.inFlight, state.Remaining+1)-now, w.Span)
		}
		all = append(all, state)
	}
	return all
}
