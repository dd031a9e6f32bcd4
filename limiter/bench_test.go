package limiter

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/gammazero/deque"
	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/route"
)

// BenchmarkAdmission is one waiter's whole stay in a saturated host: it queues,
// is woken at the pace, and is answered. Goroutines are left out.
func BenchmarkAdmission(b *testing.B) {
	for _, size := range []struct {
		waiters, keys, operations int
		deadline                  bool
	}{
		{100, 1, 1, false}, {100_000, 1, 1, false},
		{100, 1, 1, true}, {100_000, 1, 1, true},
		{1000, 1, 82, false}, {1000, 50, 1, false}, {1000, 50, 82, false},
	} {
		name := fmt.Sprintf("waiters=%d/keys=%d/operations=%d/deadline=%t", size.waiters, size.keys, size.operations, size.deadline)
		b.Run(name, func(b *testing.B) {
			ctx := b.Context()
			if size.deadline {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, 24*time.Hour)
				defer cancel()
			}
			step := saturate(ctx, b, size.waiters, size.keys, size.operations)
			for range 20_000 { // past the probes and the first burst
				step()
			}
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
}

// saturate fills a host's queue, and returns a function that serves and replaces its oldest waiter.
func saturate(ctx context.Context, b *testing.B, waiters, keys, operations int) func() {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	clock := clockwork.NewFakeClock()
	p, err := NewPacer(nil, PacerConfig{Clock: handTimers{clock}, QueueLength: 2 * waiters})
	check(err)
	pool := make([]string, keys)
	for i := range pool {
		pool[i] = fmt.Sprint("key", i)
	}
	ring, err := NewKeyring(pool, nil)
	check(err)
	selector := NewSelector(p, SelectorConfig{Keyring: ring})
	calls := make([]*call.Call, operations)
	for i := range calls {
		req, err := http.NewRequestWithContext(ctx, route.Table[i].Verb, "https://euw1"+route.Domain+route.Table[i].Path, nil)
		check(err)
		calls[i], err = call.For(req)
		check(err)
		check(selector.choose(calls[i]))
	}

	var line deque.Deque[*waiter]
	var h *host
	join := func(i int) {
		var n need
		c := calls[i%operations]
		entered, keys, err := p.enter(c, &n)
		check(err)
		h = entered
		line.PushBack(h.queueLocked(c, &n, keys))
		h.mu.Unlock()
	}
	for i := range waiters {
		join(i)
	}
	served := waiters
	return func() {
		w := line.PopFront()
		for w.lane != nil {
			clock.Advance(h.wakeAt - h.now)
			h.wake()
		}
		check(w.err)
		w.ticket.answer(&reply{appLimits: "500:10,30000:600", methodLimits: "2000:10", succeeded: true})
		join(served)
		served++
	}
}

// handTimers is a clock whose timers never fire, so that the benchmark can wake the host itself.
type handTimers struct{ clockwork.Clock }

func (handTimers) AfterFunc(time.Duration, func()) clockwork.Timer { return deadTimer{} }

type deadTimer struct{ clockwork.Timer }

func (deadTimer) Reset(time.Duration) bool { return true }
func (deadTimer) Stop() bool               { return true }
