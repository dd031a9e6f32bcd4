package redisledger

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
)

const retryEvery = time.Second

// A command is one run of the script.
type command func(ctx context.Context) error

// An outage tracks whether Redis answers. While it does not, no request waits for
// it: a timer retries the commands that are owed to it, and so finds its return.
type outage struct {
	logger *slog.Logger
	clock  clockwork.Clock

	mu       sync.Mutex // guards the fields below
	down     bool
	retrying bool // the timer is set, or its function is running
	owed     []owed
}

// An owed command is worth running until it expires.
type owed struct {
	run     command
	expires time.Time
}

// active reports whether Redis is down. If nothing else would find its return, probe will.
func (o *outage) active(probe command) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.down && !o.retrying {
		o.oweLocked(probe, 2*retryEvery)
	}
	return o.down
}

// owe runs a command later, and again after each failure, for at most the given time.
func (o *outage) owe(run command, worthFor time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.oweLocked(run, worthFor)
}

func (o *outage) oweLocked(run command, worthFor time.Duration) {
	o.owed = append(o.owed, owed{run, o.clock.Now().Add(worthFor)})
	o.retryLaterLocked()
}

func (o *outage) retryLaterLocked() {
	if !o.retrying && len(o.owed) > 0 {
		o.retrying = true
		o.clock.AfterFunc(retryEvery, o.retry)
	}
}

func (o *outage) retry() {
	o.mu.Lock()
	batch := o.owed
	o.owed = nil
	o.mu.Unlock()

	for len(batch) > 0 && batch[0].run(context.Background()) == nil {
		batch = batch[1:]
		o.note(nil)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	now := o.clock.Now()
	o.owed = slices.DeleteFunc(append(batch, o.owed...), func(c owed) bool { return !now.Before(c.expires) })
	o.retrying = false
	o.retryLaterLocked()
}

// note logs a change between an error and none.
func (o *outage) note(err error) {
	o.mu.Lock()
	changed := o.down != (err != nil)
	o.down = err != nil
	o.mu.Unlock()

	switch {
	case changed && err != nil:
		o.logger.Warn("riotlimit: Redis is unavailable; carrying on from Riot's counts", "error", err)
	case changed:
		o.logger.Info("riotlimit: Redis is back")
	}
}
