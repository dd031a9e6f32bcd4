package rig

import (
	"errors"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/riotlimit/riotlimit/report"
)

// Must panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Equal fails the test with the difference, if there is one.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Within checks a value against two bounds, which it may equal.
func Within[T int | time.Duration](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s is %v, want %v to %v", what, got, least, most)
	}
}

// Mentions checks that err holds each of the words.
func Mentions(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one that mentions %q", err, word)
		}
	}
}

// Refusal ends the test unless err is a refusal with the wanted outcome.
func Refusal(t *testing.T, err error, want report.Outcome) *report.RefusedError {
	t.Helper()
	var refused *report.RefusedError
	if !errors.As(err, &refused) || refused.Outcome != want {
		t.Fatalf("got error %v, want a refusal for %s", err, want)
	}
	return refused
}

// OK checks that every call ended in a 200, and returns when the last did.
func (r *Rig) OK(results ...Result) (last time.Duration) {
	r.T.Helper()
	for _, res := range results {
		if res.Err != nil || res.Status != http.StatusOK {
			r.T.Errorf("got status %d and error %v, want 200", res.Status, res.Err)
		}
		last = max(last, res.At)
	}
	return last
}

// MustBeIdle checks that no slot is used and nothing waits.
func (r *Rig) MustBeIdle() {
	r.T.Helper()
	for _, host := range r.Transport.Registry().Snapshot() {
		for _, b := range host.Buckets {
			for _, w := range b.Windows {
				if w.Used+b.Queued.Normal+b.Queued.High != 0 {
					r.T.Errorf("%s is not idle: %+v", host.Host, b)
				}
			}
		}
	}
}

// HeapGrowth returns how many more bytes are live after work than before.
func HeapGrowth(work func()) int {
	inUse := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // a sync.Pool keeps what earlier tests left in it through one collection
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := inUse()
	work()
	return inUse() - before
}
