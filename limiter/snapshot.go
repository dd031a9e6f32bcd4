package limiter

import (
	"cmp"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/queue"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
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
	// Pause is what is left of a pause after a 429 or a run of failures. Urgent requests pass some pauses.
	Pause time.Duration
	// Queued counts the requests that may take a slot here. One that any key
	// of a pool may serve counts under each of them.
	Queued Queued
	// Benched says that Riot keeps rejecting the key.
	Benched bool
	// Budgets holds the share of the windows of each budget that has been used here, by name.
	Budgets map[string][]WindowState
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
	var all []HostState
	for _, h := range r.hosts.All() {
		state := HostState{Host: h.Name()}
		state.Queued = queuedOf(h.Visit(func(v queue.View) { state.Buckets = append(state.Buckets, bucketState(v)) }))
		slices.SortFunc(state.Buckets, func(a, b BucketState) int {
			return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Operation, b.Operation))
		})
		all = append(all, state)
	}
	return all
}

func queuedOf(w queue.Waiting) Queued { return Queued{Normal: w.Normal, High: w.Urgent} }

func bucketState(v queue.View) BucketState {
	state := BucketState{
		Key: v.Key.Label, Operation: v.Operation, Windows: windowStates(v.Now, v.Bucket),
		Pause: max(v.PausedUntil-v.Now, 0), Queued: queuedOf(v.Waiting), Benched: v.Key.Benched(),
	}
	if len(v.Budgets) > 0 {
		state.Budgets = map[string][]WindowState{}
	}
	for name, share := range v.Budgets {
		state.Budgets[name] = windowStates(v.Now, share)
	}
	return state
}

func windowStates(now quota.Time, b *quota.Bucket) []WindowState {
	var all []WindowState
	for _, w := range b.Windows() {
		limit, used := w.Limit(), w.Used(now)
		state := WindowState{Limit: limit.Max, Span: limit.Span, Used: used, Remaining: max(limit.Max-used, 0)}
		if used > 0 {
			state.Reset = w.RoomAt(now, state.Remaining+1) - now
		}
		all = append(all, state)
	}
	return all
}
