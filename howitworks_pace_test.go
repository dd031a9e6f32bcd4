package riotlimit_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestPacingModes(t *testing.T) {
	for mode, atOnce := range map[limiter.Pacing]int{limiter.Smooth: 7, limiter.Even: 1, limiter.Bursty: 10} {
		rig.Setup{App: "10:10", Opts: rig.Opts(riotlimit.WithPacing(mode))}.Play(t, func(t *testing.T, r *rig.Rig) {
			rig.Within(t, "the whole window", r.Spend(10, urlA), 0, 10*second-1)
			at := r.SentTimes()
			rig.Equal(t, "the last of the burst", at[atOnce-1], 0)
			for i := atOnce; i < len(at); i++ {
				rig.Within(t, "a later gap", at[i]-at[i-1], second, 3*second)
			}
		})
	}
}

func TestIdleCreditDependsOnTheCrowdAndItsTimeLimit(t *testing.T) {
	for name, tc := range map[string]struct {
		workers int
		timeout time.Duration
		burst   int
	}{
		"no time limit":          {10, 0, 75},
		"at ease":                {2, time.Minute, 75},
		"a limit past the reset": {70, 5 * time.Minute, 75},
		"at the edge":            {5, 10 * second, 25},
		"too many for the pace":  {20, 10 * second, 90},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Setup{App: "100:120", Latency: ms}.Play(t, func(t *testing.T, r *rig.Rig) {
				r.Work(200, tc.workers, tc.timeout)
				rig.Equal(t, "sends in the first second", slices.IndexFunc(r.SentTimes(), func(at time.Duration) bool { return at > second }), tc.burst)
			})
		})
	}
}

func TestEvenPacingGivesARaisedLimitNoBurst(t *testing.T) {
	rig.Setup{App: riottest.ProductionLimit, Latency: 50 * ms, Opts: rig.Opts(riotlimit.WithPacing(limiter.Even))}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.OK(r.Several(101, urlA)()...)
		rig.Within(t, "100 intervals", r.SentTimes()[100], 2*second, 2100*ms)
	})
}

func TestEvenKeepsItsRateOnLateTimers(t *testing.T) {
	s := rig.Setup{App: "500:10", Opts: rig.Opts(riotlimit.WithPacing(limiter.Even), riotlimit.WithClock(lateTimers{clockwork.NewRealClock()}))}
	s.Play(t, func(t *testing.T, r *rig.Rig) {
		rig.Within(t, "400 gaps of 20 ms", r.OK(r.Several(401, urlA)()...), 7990*ms, 8010*ms)
	})
}

func TestPacedRequestsTakeTurnsWithBurstyOnes(t *testing.T) {
	rig.Setup{App: "50:10", Latency: 25 * ms}.Play(t, func(t *testing.T, r *rig.Rig) {
		crawler := r.With(bursty)
		go crawler.Crawl(100, 5*time.Minute, func(ctx context.Context, _ int64) { crawler.Do(rig.Request(ctx, urlA)) })
		time.Sleep(time.Minute)
		rig.Within(t, "five calls behind 100", r.OK(r.Several(5, urlB)()...)-time.Minute, 0, 15*second)
		time.Sleep(5 * time.Minute)
	})
}

// lateTimers is a clock whose timers fire 2 ms late, as real ones do on a busy machine.
type lateTimers struct{ clockwork.Clock }

type lateTimer struct{ clockwork.Timer }

func (c lateTimers) AfterFunc(d time.Duration, f func()) clockwork.Timer {
	return lateTimer{c.Clock.AfterFunc(d+2*ms, f)}
}

func (t lateTimer) Reset(d time.Duration) bool { return t.Timer.Reset(d + 2*ms) }
