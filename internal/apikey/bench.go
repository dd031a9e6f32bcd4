package apikey

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A valid key gets a stray 401 now and then, so one or two prove nothing.
	strikesToBench = 3
	firstRest      = 30 * time.Second
	// A key that Riot restores is back in use within this time.
	longestRest = 16 * time.Minute
)

// bench keeps a key that Riot rejects out of its pool. The atomics let the
// requests of a healthy key pass without the lock.
type bench struct {
	strikes atomic.Int32
	until   atomic.Pointer[time.Time] // nil unless benched

	mu   sync.Mutex // guards rest, and orders writes to the fields above
	rest time.Duration
}

// Benched reports whether the key was rejected and has not yet worked again.
func (k *Key) Benched() bool { return k.bench.until.Load() != nil }

// RestLeft returns how long it is until the key may be tried again.
func (k *Key) RestLeft(now time.Time) time.Duration {
	if until := k.bench.until.Load(); until != nil {
		return min(max(until.Sub(now), 0), longestRest)
	}
	return 0
}

// Use notes that a request leaves with the key. If that is the probe of a
// benched key, the next rest starts now, so that there is only one.
func (k *Key) Use(now time.Time) {
	if !k.Benched() {
		return
	}
	k.bench.mu.Lock()
	defer k.bench.mu.Unlock()
	if k.Benched() && k.RestLeft(now) == 0 {
		k.bench.restLocked(now, min(2*k.bench.rest, longestRest))
	}
}

func (b *bench) restLocked(now time.Time, rest time.Duration) {
	until := now.Add(rest)
	b.rest = rest
	b.until.Store(&until)
}

// Accepted notes that Riot took the key, and reports whether that ended a benching.
func (k *Key) Accepted() (recovered bool) {
	if k.bench.strikes.Load() == 0 {
		return false
	}
	k.bench.mu.Lock()
	defer k.bench.mu.Unlock()
	k.bench.strikes.Store(0)
	return k.bench.until.Swap(nil) != nil
}

// rejected notes a 401, and reports whether it benched the key.
func (k *Key) rejected(now time.Time, isLast bool) (benched bool) {
	k.bench.mu.Lock()
	defer k.bench.mu.Unlock()
	strikes := min(k.bench.strikes.Load()+1, strikesToBench)
	k.bench.strikes.Store(strikes)
	if strikes < strikesToBench || isLast || k.Benched() {
		return false
	}
	k.bench.restLocked(now, firstRest)
	return true
}
