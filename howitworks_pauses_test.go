package riotlimit_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestWhatA429Parks(t *testing.T) {
	for _, tc := range []struct {
		fault        riottest.Fault
		wantA, wantB time.Duration
	}{
		{riottest.Fault{Status: 429, LimitType: "server", RetryAfter: "5", Bare: true}, 5 * second, 0},
		{rig.TooMany("", "method", "5"), 5 * second, 0},
		{rig.TooMany("", "service", "3"), 3 * second, 3 * second},
		{rig.TooMany("", "application", "4"), 4 * second, 4 * second},
		{rig.TooMany("", "User", "4"), 4 * second, 4 * second},
		{rig.TooMany("", "", ""), 0, 0},
		{rig.TooMany("", "service", ""), 0, 0},
		{rig.TooMany("", "method", ""), second, 0},
		{riottest.Fault{Status: 503, RetryAfter: "7"}, 7 * second, 7 * second},
		{riottest.Fault{Status: 503}, 0, 0},
		{riottest.Fault{Status: 500, RetryAfter: "7"}, 0, 0},
		{rig.TooMany("", "method", "99999999"), 120 * second, 0},
	} {
		t.Run(fmt.Sprintf("%+v", tc.fault), func(t *testing.T) {
			rig.Setup{Opts: rig.Opts(noRetries)}.Play(t, func(t *testing.T, r *rig.Rig) {
				r.Spend(1, urlA)
				r.Script(tc.fault)
				rig.Equal(t, "status", r.Get(urlA).Status, tc.fault.Status)
				a, b := r.Several(5, urlA), r.Several(1, urlB)
				rig.Equal(t, "B", r.OK(b()...), tc.wantB)
				rig.Equal(t, "first of A", r.OK(a()[0]), tc.wantA)
				rig.Equal(t, "known limit", r.AppWindow().Limit, 100000)
			})
		})
	}
}

func TestRepeatedService429ParksOnlyItsOperation(t *testing.T) {
	rig.Setup{Opts: rig.Opts(noRetries)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(rig.TooMany(opA, "service", "3"), rig.TooMany(opA, "service", "3"))
		r.Get(urlA)
		rig.Equal(t, "second 429", r.Get(urlA).At, 3*second)
		rig.Equal(t, "B", r.Spend(1, urlB), 3*second)
	})
}

func TestPausesOverlap(t *testing.T) {
	rig.Setup{Latency: 50 * ms}.Play(t, func(t *testing.T, r *rig.Rig) {
		start := r.Spend(1, urlA)
		r.Script(slices.Repeat([]riottest.Fault{rig.TooMany("", "application", "2")}, 5)...)
		rig.Within(t, "all five", r.OK(r.Several(5, urlA)()...)-start, 2*second, 2500*ms)
	})
}

func TestPauseHoldsThoseWaitingForTheCap(t *testing.T) {
	rig.Setup{Latency: 50 * ms, Opts: rig.Opts(riotlimit.WithConcurrency(5))}.Play(t, func(t *testing.T, r *rig.Rig) {
		start := r.Spend(1, urlA)
		outage := rig.TooMany("", "application", "27")
		outage.For = 27 * second
		r.Script(outage)
		r.OK(r.Several(200, urlA)()...)
		at := r.SentTimes()
		rig.Equal(t, "sends", len(at), 1+5+200)
		rig.Equal(t, "last send before the pause", at[5], start)
		rig.Equal(t, "first send after it", at[6], start+100*ms+27*second)
	})
}

func Test429FreesNoSlotOfOurOwn(t *testing.T) {
	rig.Setup{App: "3:60", Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(2, urlA)
		r.Script(rig.TooMany("", "application", "1")) // its count is at the limit
		rig.Equal(t, "the retry", r.Spend(1, urlA), time.Minute)
	})
}

func TestRunOfFailuresParksItsOperationForLongerEachTime(t *testing.T) {
	for _, fault := range []riottest.Fault{rig.TooMany("", "service", ""), {Drop: true}} {
		rig.Setup{Opts: rig.Opts(noRetries)}.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Spend(1, urlA)
			fault.Operation, fault.For = opA, 150*second
			r.Script(fault)
			calls := r.Several(20, urlA)
			rig.Equal(t, "another operation", r.Spend(1, urlB, high...), 0)
			rig.Equal(t, "all after the probe that finds the recovery", r.OK(calls()[12:]...), 183*second)

			var seconds []int
			for _, s := range r.AllSent()[1:] {
				if s.URL.Path == matchPath {
					seconds = append(seconds, int(s.At/second))
				}
			}
			rig.Equal(t, "sends", seconds[:13], []int{0, 0, 0, 0, 0, 1, 3, 7, 15, 31, 63, 123, 183})
		})
	}
}

func TestSickOperationHoldsNoUrgentCall(t *testing.T) {
	rig.Setup{Opts: rig.Opts(noRetries)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(rig.TooMany(opA, "service", "20"))
		r.Get(urlA)
		rig.Equal(t, "an urgent call to another operation", r.Spend(1, urlB, high...), 0)
		rig.Equal(t, "an urgent call to the same", r.Spend(1, urlA, high...), 20*second)
	})
}

func TestTwentyResourcesInARowPauseNormalRequests(t *testing.T) {
	rig.Setup{Opts: rig.Opts(noRetries)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(riottest.Fault{Operation: opA, Status: 500, For: 150 * second})
		rig.Equal(t, "calls lost", r.Work(100, 1, 0), 20+7)
		var seconds []int
		for _, at := range r.SentTimes()[19:29] {
			seconds = append(seconds, int(at/second))
		}
		rig.Equal(t, "sends from the 20th", seconds, []int{0, 1, 3, 7, 15, 31, 63, 123, 183, 183})
	})
}

func TestUrgentCallPassesAnOutageAndEndsIt(t *testing.T) {
	rig.Setup{Base: rig.Broken("EUW1_1"), Opts: rig.Opts(noRetries)}.Play(t, func(t *testing.T, r *rig.Rig) {
		const healthy = europe + "/lol/match/v5/matches/TR1_1"
		r.Work(25, 1, 0)
		start, normal := r.Now(), r.Several(1, healthy)
		rig.Equal(t, "pause", r.Transport.Registry().Snapshot()[0].Buckets[1].Pause, 32*second)
		rig.Equal(t, "limit", rig.Refusal(t, r.Get(healthy, "X-Max-Wait", "1s").Err, report.PastMaxWait).Limit, "method pause after failures at Riot")
		rig.Equal(t, "another operation", r.Spend(1, account), start)
		rig.Equal(t, "the urgent call", r.Spend(1, healthy, high...), start)
		rig.Equal(t, "the normal one", r.OK(normal()...), start)
	})
}

func TestFailuresThatAreNoOutage(t *testing.T) {
	for name, fail := range map[string]func(*rig.Rig){
		"an SDK retries a few resources": func(r *rig.Rig) {
			for i := range 100 {
				r.Get(fmt.Sprint(urlA, "?broken", i%19))
			}
		},
		"they are far apart": func(r *rig.Rig) {
			for i := range 100 {
				time.Sleep(30 * second)
				r.Get(fmt.Sprint(urlA, "?broken", i))
			}
		},
		"other replies come between": func(r *rig.Rig) {
			for i := range 100 {
				r.Get(fmt.Sprint(urlA, []string{"?", "?broken"}[min(i%20, 1)], i))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Setup{Base: rig.Broken("broken"), Opts: rig.Opts(noRetries)}.Play(t, func(_ *testing.T, r *rig.Rig) {
				fail(r)
				r.Spend(1, urlA, "X-Max-Wait", "0")
			})
		})
	}
}

func TestListThatEndsInBrokenIDsEndsSoon(t *testing.T) {
	rig.Setup{App: riottest.ProductionLimit, Latency: 60 * ms, Base: rig.Broken("EUW1_110")}.Play(t, func(t *testing.T, r *rig.Rig) {
		rig.Equal(t, "calls lost", r.Work(109, 20, 0), 11) // 10, and 100 to 109
		rig.Within(t, "the list", r.Now(), 7*second, 12*second)
	})
}

func TestRetriesOfBrokenResourcesDoNotTakeEveryProbe(t *testing.T) {
	rig.Setup{App: riottest.ProductionLimit, Latency: 60 * ms, Base: rig.Broken("EUW1_1")}.Play(t, func(t *testing.T, r *rig.Rig) {
		go r.Crawl(30, 10*time.Minute, func(ctx context.Context, n int64) { r.Do(rig.Request(ctx, fmt.Sprint(urlA, n))) })
		time.Sleep(3 * time.Minute)
		rig.Within(t, "a healthy call", r.Spend(1, europe+"/lol/match/v5/matches/TR1_1")-3*time.Minute, 0, 2*time.Minute)
		time.Sleep(10 * time.Minute)
	})
}

func TestListOutlastsAnOutage(t *testing.T) {
	for name, tc := range map[string]struct {
		timeout  time.Duration
		retries  int
		mostLost int
	}{"by default": {0, 3, 0}, "with timeouts": {10 * second, 3, 400}, "without retries": {0, 0, 50}} {
		t.Run(name, func(t *testing.T) {
			rig.Setup{App: riottest.ProductionLimit, Latency: 60 * ms, Opts: rig.Opts(riotlimit.WithRetries(tc.retries))}.Play(t, func(t *testing.T, r *rig.Rig) {
				time.AfterFunc(15*second, func() { r.Script(riottest.Fault{Status: 503, For: 2 * time.Minute}) })
				rig.Within(t, "calls lost of 5,000", r.Work(5000, 20, tc.timeout), 0, tc.mostLost)
			})
		})
	}
}

func TestBacklogOutlastsEveryKindOfOutage(t *testing.T) {
	for name, fault := range map[string]riottest.Fault{
		"503": {Status: 503}, "503 with a wait": {Status: 503, RetryAfter: "5"}, "bare 429": rig.TooMany("", "", ""), "dropped": {Drop: true},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Setup{App: riottest.DevelopmentLimit, Latency: 60 * ms}.Play(t, func(t *testing.T, r *rig.Rig) {
				fault.For = 10 * time.Minute
				time.AfterFunc(3*time.Minute, func() { r.Script(fault) })
				rig.Equal(t, "calls lost", r.Work(500, 500, 0), 0)
			})
		})
	}
}

func TestOutageEndsWithoutAStampede(t *testing.T) {
	for name, fault := range map[string]riottest.Fault{
		"503":             {Status: 503, Bare: true},
		"503 with a wait": {Status: 503, RetryAfter: "60"},
		"dropped":         {Drop: true},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Setup{App: "100:10", Latency: 50 * ms}.Play(t, func(t *testing.T, r *rig.Rig) {
				fault.For = 30 * time.Minute
				time.AfterFunc(time.Minute, func() { r.Script(fault) })
				r.Crawl(200, 34*time.Minute, func(ctx context.Context, n int64) { r.Do(rig.Request(ctx, fmt.Sprint(urlA, n))) })
				perSecond := make([]int, 34*60+1)
				for _, at := range r.SentTimes() {
					perSecond[at/second]++
				}
				rig.Within(t, "the busiest second, at a pace of 10", slices.Max(perSecond[60:]), 10, 25)
				last := 0
				for _, n := range perSecond[33*60:] {
					last += n
				}
				rig.Within(t, "sends in the last minute", last, 580, 610)
			})
		})
	}
}
