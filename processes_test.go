package riotlimit_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestEarlierProcessSpentTheKey(t *testing.T) {
	rig.Setup{App: "10:60"}.Play(t, func(t *testing.T, r *rig.Rig) {
		for range 8 {
			r.Gateway.Spend(testKey, "europe", opA)
		}
		r.OK(r.Several(5, urlA)()...)
		rig.Within(t, "third send", r.SentTimes()[2], time.Minute, 70*second)
	})
}

func TestEarlierProcessSpentItAll(t *testing.T) {
	for countsRefused, retryAt := range map[bool]time.Duration{false: 121 * second, true: 120 * second} {
		synctest.Test(t, func(t *testing.T) {
			r := rig.Setup{App: riottest.DevelopmentLimit, CountsRefused: countsRefused}.Build(t)
			for range 100 {
				r.Gateway.Spend(testKey, "europe", opA)
				time.Sleep(460 * ms)
			}
			rig.Equal(t, "the retry after the probe's 429", r.Spend(1, urlA), retryAt)
			rig.Equal(t, "429s", r.Gateway.Totals().OverLimit, 1)
		})
	}
}

func TestProgramThatHasGoneRefusesNothing(t *testing.T) {
	rig.Setup{App: riottest.DevelopmentLimit, Latency: 50 * ms, Opts: rig.Opts(riotlimit.WithDefaultPriority(priority.High))}.Play(t, func(_ *testing.T, r *rig.Rig) {
		for range 30 {
			r.Gateway.Spend(testKey, "europe", opA)
			r.Spend(1, urlA)
			time.Sleep(2 * second)
		}
		time.Sleep(12 * time.Hour)
		r.OK(r.Batch(50, 8*second, urlA)...)
	})
}

func TestReloadBesideAnotherProcessIsAsQuickAsTheFirstLoad(t *testing.T) {
	rig.Setup{App: riottest.DevelopmentLimit, Latency: 60 * ms}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		time.Sleep(2 * second)
		r.Gateway.Spend(testKey, "europe", opA)
		r.Spend(1, urlA)
		ctx, cancel := context.WithCancel(t.Context())
		for range 10 {
			r.Begin(rig.Request(ctx, urlA, high...))
		}
		time.Sleep(10 * ms)
		cancel()
		start := r.Now()
		rig.Within(t, "the reload", r.OK(r.Several(10, urlA, high...)()...)-start, 0, second)
	})
}
