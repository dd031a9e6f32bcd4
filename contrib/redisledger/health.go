package redisledger

import (
	"log/slog"
	"sync"
	"time"
)

// While Redis is down, one request in this time tries it, and the rest do not wait.
const tryEvery = time.Second

// health tracks whether Redis answers.
type health struct {
	logger *slog.Logger

	mu                sync.Mutex // guards the fields below
	down              bool
	triedAt, rejoined time.Time
}

func (h *health) worthTrying(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.down && now.Sub(h.triedAt).Abs() < tryEvery {
		return false
	}
	h.triedAt = now
	return true
}

func (h *health) note(now time.Time, err error) {
	h.mu.Lock()
	changed := h.down != (err != nil)
	if h.down = err != nil; changed {
		h.triedAt, h.rejoined = now, now
	}
	h.mu.Unlock()

	switch {
	case changed && err != nil:
		h.logger.Warn("riotlimit: Redis is unavailable; carrying on from Riot's counts", "error", err)
	case changed:
		h.logger.Info("riotlimit: Redis is back")
	}
}

// unbroken shortens the age of Redis's record to the time since we last went without it.
func (h *health) unbroken(now time.Time, age time.Duration) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return min(age, now.Sub(h.rejoined))
}
