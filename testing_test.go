package riotlimit_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestFakeClockDrivesEveryWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := clockwork.NewFakeClockAt(time.Date(1984, 1, 1, 0, 0, 0, 0, time.UTC))
		gateway := rig.Must(riottest.New(riottest.Config{Clock: clock, Keys: map[string]string{"*": "2:600"}}))
		r := &rig.Rig{T: t, Gateway: gateway, Start: time.Now(),
			Transport: rig.Must(riotlimit.New(gateway, riotlimit.WithKey(testKey), riotlimit.WithClock(clock)))}
		r.Script(riottest.Fault{Drop: true})
		// Such a context has a deadline in the fake's time, and an Err that blocks.
		ctx, cancel := clockwork.WithTimeout(t.Context(), clock, time.Hour)
		defer cancel()
		end := r.Begin(rig.Request(ctx, urlA))
		clock.Advance(2 * second)
		rig.Equal(t, "real time for a retry", r.OK(end()), 0)

		end = r.Begin(rig.Request(ctx, urlA))
		clock.Advance(590 * second)
		synctest.Wait()
		rig.Equal(t, "requests before the window frees", gateway.Totals().Requests, 2)
		clock.Advance(time.Minute)
		rig.Equal(t, "real time for a wait", r.OK(end()), 0)
	})
}

func TestFakeDeadlineHoldsWhereverTheClockStands(t *testing.T) {
	for name, advance := range map[string]time.Duration{"behind": -1000 * time.Hour, "at the present": 0, "just ahead": 2 * time.Minute, "far ahead": time.Hour} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				clock := clockwork.NewFakeClockAt(time.Now().Add(advance))
				gateway := rig.Must(riottest.New(riottest.Config{Clock: clock, Keys: map[string]string{"*": "1:120"}}))
				r := rig.Bare(t, gateway, riotlimit.WithKey(testKey), riotlimit.WithClock(clock))
				r.Spend(1, urlA)
				ctx, cancel := clockwork.WithTimeout(t.Context(), clock, 5*second)
				defer cancel()
				rig.Equal(t, "wait", rig.Refusal(t, r.Do(rig.Request(ctx, urlA, high...)).Err, report.PastDeadline).Wait, 120*second)

				// A real deadline is still compared in real time.
				end := r.Begin(rig.Request(r.Timeout(121*second), urlA, high...))
				clock.Advance(120 * second)
				r.OK(end())
			})
		})
	}
}
