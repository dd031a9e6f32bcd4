package apikey

import (
	"sync"
	"time"
)

const (
	firstRest = 30 * time.Second
	// A key that Riot restores is back in use within this time.
	longestRest = 16 * time.Minute
)

// A bench holds whether Riot rejects a key. A pool uses a benched key only to
// probe it after each rest, or if no other works.
type bench struct {
	mu        sync.Mutex // guards the fields below
	strikes   int
	rest      time.Duration // 0 unless the key is benched
	restUntil time.Time
}

// Benched reports whether the key was rejected and has not yet worked again.
func (k *Key) Benched() bool {
	k.bench.mu.Lock()
	defer k.bench.mu.Unlock()
	return k.bench.rest > 0
}

// RestLeft returns how long it is until the key may be tried again.
func (k *Key) RestLeft(now time.Time) time.Duration {
	k.bench.mu.Lock()
	defer k.bench.mu.Unlock()
	return k.bench.restLeftLocked(now)
}

func (b *bench) restLeftLocked(now time.Time) time.Duration {
	return min(max(b.restUntil.Sub(now), 0), b.rest)
}

// Use notes that a request leaves with the key. If that is the probe of a
// benched key, the next rest starts now, so that there is only one.
func (k *Key) Use(now time.Time) {
	b := &k.bench
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rest > 0 && b.restLeftLocked(now) == 0 {
		b.rest = min(2*b.rest, longestRest)
		b.restUntil = now.Add(b.rest)
	}
}

// Accepted notes that Riot took the key, and reports whether that ended a benching.
func (k *Key) Accepted() (recovered bool) {
	b := &k.bench
	b.mu.Lock()
	defer b.mu.Unlock()
	recovered = b.rest > 0
	b.strikes, b.rest = 0, 0
	return recovered
}

// Rejected notes that Riot did not take the key. It benches the key once that has
// happened the given number of times in a row, and reports whether it did.
func (k *Key) Rejected(now time.Time, strikesToBench int) (benched bool) {
	b := &k.bench
	b.mu.Lock()
	defer b.mu.Unlock()
	b.strikes++
	if b.strikes < strikesToBench || b.rest > 0 {
		return false
	}
	b.rest, b.restUntil = firstRest, now.Add(firstRest)
	return true
}
