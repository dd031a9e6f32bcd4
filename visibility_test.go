package riotlimit_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestStatsOfAResponse(t *testing.T) {
	rig.Setup{App: "1:10"}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		r.Script(riottest.Fault{Status: 502, RetryAfter: "3"})
		// With a Timeout, http.Client puts its own wrapper round the body.
		resp := rig.Must((&http.Client{Transport: r.Transport, Timeout: time.Hour}).Do(rig.Request(t.Context(), urlA)))
		defer resp.Body.Close()
		label := r.Transport.Registry().Snapshot()[0].Buckets[0].Key
		rig.Equal(t, "stats", report.StatsOf(resp), report.Stats{Queued: 17 * second, Backoff: 3 * second, Attempts: 2, Key: label})
		rig.Equal(t, "stats of a foreign response", report.StatsOf(&http.Response{Request: rig.Request(t.Context(), urlA)}), report.Stats{})
	})
}

func TestResetIsWhenRemainingRises(t *testing.T) {
	rig.Setup{App: "3:10", Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		time.Sleep(9 * second)
		r.Spend(1, urlA) // the log holds this slot well into the next window
		time.Sleep(2 * second)
		r.Spend(3, urlA)
		rig.Equal(t, "reset", r.AppWindow().Reset, 10*second)
		rig.Equal(t, "the next call", r.Spend(1, urlA), 21*second)
	})
}

func TestHooksTellTheWholeStory(t *testing.T) {
	rig.Setup{App: "2:10", Methods: map[string]string{opA: "9:10"}, Latency: 50 * ms, Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		var story []string
		tell := func(words string) {
			r.Transport.Registry().Snapshot() // would deadlock under one of our locks
			story = append(story, words)
		}
		watched := r.With(
			riotlimit.WithHooks(report.Hooks{
				Admission: func(e report.Admission) { tell(fmt.Sprint(e.Priority, " ", e.Outcome, " ", e.Waited)) },
				Reply:     func(e report.Reply) { tell(fmt.Sprint(e.Status, " from ", e.Host, " ", e.Operation, " ", e.Took)) },
			}),
			riotlimit.WithHooks(report.Hooks{
				Retry:       func(e report.Retry) { tell(fmt.Sprint("retry ", e.Status, " ", e.Wait)) },
				LimitChange: func(e report.LimitChange) { tell(fmt.Sprintf("%s %q to %q", e.Scope, e.Old, e.New)) },
			}))
		r.Script(riottest.Fault{Status: 502, RetryAfter: "1"})
		watched.Spend(1, urlA, high...)
		watched.Do(rig.Request(r.Timeout(second), urlA))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(2*second, cancel)
		watched.Do(rig.Request(ctx, urlA))
		rig.Equal(t, "story", story, []string{
			"high admitted 0s", `application "" to "2:10"`, `method "" to "9:10"`, "502 from europe " + opA + " 100ms", "retry 502 1s",
			"high admitted 0s", "200 from europe " + opA + " 100ms",
			"normal past_deadline 1s", "normal cancelled 2s",
		})
	})
}

func TestLoggerIsQuietUntilSomethingHappens(t *testing.T) {
	var log strings.Builder
	s := rig.Pool("", "live", "dead")
	s.Keys = map[string]string{"live": riottest.DevelopmentLimit, "dead": riottest.DevelopmentLimit}
	s.Opts = append(s.Opts, riotlimit.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	s.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(500, urlA)
		rig.Equal(t, "log of a crawl", log.String(), "")

		time.Sleep(time.Hour)
		r.Script(rig.TooMany("", "service\nforged=line", "1"))
		r.Spend(1, urlA)
		rig.Equal(t, "SetKey", r.Gateway.SetKey("dead", ""), nil)
		r.Spend(6, urlA)
		rig.Equal(t, "SetKey", r.Gateway.SetKey("live", "2:5"), nil)
		r.Spend(1, urlA)
		r.OK(r.Several(3, urlA, high...)()...)

		var messages []string
		for _, match := range regexp.MustCompile(`msg="riotlimit: ([^"]+)"`).FindAllStringSubmatch(log.String(), -1) {
			messages = append(messages, match[1])
		}
		rig.Equal(t, "messages", messages, []string{"429 from Riot", "Riot rejects the key", "limit changed", "long wait"})
		rig.Equal(t, "lines", strings.Count(log.String(), "\n"), 4)
	})
}

func TestStateIsReadable(t *testing.T) {
	rig.Setup{App: "5:10", Methods: map[string]string{opA: "3:20"}, Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(3, urlA)
		time.Sleep(second)
		normal, urgent := r.Several(2, urlA), r.Several(1, urlA, high...)
		const label = "key-827efdfc"
		queued := limiter.Queued{Normal: 2, High: 1}
		rig.Equal(t, "snapshot", r.Transport.Registry().Snapshot(), []limiter.HostState{{Host: "europe", Queued: queued, Buckets: []limiter.BucketState{
			{Key: label, Queued: queued, Windows: []limiter.WindowState{{Limit: 5, Span: 10 * second, Used: 3, Remaining: 2, Reset: 9 * second}}},
			{Key: label, Queued: queued, Operation: opA, Windows: []limiter.WindowState{{Limit: 3, Span: 20 * second, Used: 3, Reset: 19 * second}}},
		}}})
		rig.Equal(t, "wait for a fourth", rig.Must(r.Transport.EstimateWait(rig.Request(t.Context(), urlA))), 39*second)
		rig.Equal(t, "wait for an urgent one", rig.Must(r.Transport.EstimateWait(rig.Request(t.Context(), urlA, high...))), 19*second)
		rig.Equal(t, "wait for another operation", rig.Must(r.Transport.EstimateWait(rig.Request(t.Context(), urlB))), 0)
		rig.Equal(t, "sends", len(r.AllSent()), 3)
		r.OK(append(normal(), urgent()...)...)
	})
}

func TestRefusalsLogOneLineInTenSeconds(t *testing.T) {
	var log strings.Builder
	rig.Setup{App: "1:3600", Opts: rig.Opts(riotlimit.WithBudget("b", 1), riotlimit.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		for range 60 {
			r.Do(rig.Request(t.Context(), urlA, "X-Max-Wait", "1s", "X-Rate-Tenant", "guild 7", "X-Rate-Budget", "b"))
			time.Sleep(250 * ms)
		}
		rig.Equal(t, "lines in 15 s", strings.Count(log.String(), "\n"), 2)
		rig.Mentions(t, fmt.Errorf("%s", log.String()), "request refused", `held_by="application limit 1:3600"`, `tenant="guild 7"`, "budget=b")
	})
}
