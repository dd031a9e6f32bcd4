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
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestStatsOfAResponse(t *testing.T) {
	setup{app: "1:10"}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		r.script(riottest.Fault{Status: 502, RetryAfter: "3"})
		// With a Timeout, http.Client puts its own wrapper round the body.
		resp := must((&http.Client{Transport: r.transport, Timeout: time.Hour}).Do(request(t.Context(), urlA)))
		defer resp.Body.Close()
		label := r.transport.Registry().Snapshot()[0].Buckets[0].Key
		equal(t, "stats", report.StatsOf(resp), report.Stats{Queued: 17 * second, Backoff: 3 * second, Attempts: 2, Key: label})
		equal(t, "stats of a foreign response", report.StatsOf(&http.Response{Request: request(t.Context(), urlA)}), report.Stats{})
	})
}

func TestResetIsWhenRemainingRises(t *testing.T) {
	setup{app: "3:10", opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		time.Sleep(9 * second)
		r.spend(1, urlA) // the log holds this slot well into the next window
		time.Sleep(2 * second)
		r.spend(3, urlA)
		equal(t, "reset", r.appWindow().Reset, 10*second)
		equal(t, "the next call", r.spend(1, urlA), 21*second)
	})
}

func TestHooksTellTheWholeStory(t *testing.T) {
	setup{app: "2:10", methods: map[string]string{opA: "9:10"}, latency: 50 * ms, opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
		var story []string
		tell := func(words string) {
			r.transport.Registry().Snapshot() // would deadlock under one of our locks
			story = append(story, words)
		}
		watched := r.with(
			riotlimit.WithHooks(report.Hooks{
				Admission: func(e report.Admission) { tell(fmt.Sprint(e.Priority, " ", e.Outcome, " ", e.Waited)) },
				Reply:     func(e report.Reply) { tell(fmt.Sprint(e.Status, " from ", e.Host, " ", e.Operation, " ", e.Took)) },
			}),
			riotlimit.WithHooks(report.Hooks{
				Retry:       func(e report.Retry) { tell(fmt.Sprint("retry ", e.Status, " ", e.Wait)) },
				LimitChange: func(e report.LimitChange) { tell(fmt.Sprintf("%s %q to %q", e.Scope, e.Old, e.New)) },
			}))
		r.script(riottest.Fault{Status: 502, RetryAfter: "1"})
		watched.spend(1, urlA, high...)
		watched.do(request(r.timeout(second), urlA))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(2*second, cancel)
		watched.do(request(ctx, urlA))
		equal(t, "story", story, []string{
			"high admitted 0s", `application "" to "2:10"`, `method "" to "9:10"`, "502 from europe " + opA + " 100ms", "retry 502 1s",
			"high admitted 0s", "200 from europe " + opA + " 100ms",
			"normal past_deadline 1s", "normal cancelled 2s",
		})
	})
}

func TestLoggerIsQuietUntilSomethingHappens(t *testing.T) {
	var log strings.Builder
	s := pool("", "live", "dead")
	s.keys = map[string]string{"live": riottest.DevelopmentLimit, "dead": riottest.DevelopmentLimit}
	s.opts = append(s.opts, riotlimit.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	s.play(t, func(t *testing.T, r *rig) {
		r.spend(500, urlA)
		equal(t, "log of a crawl", log.String(), "")

		time.Sleep(time.Hour)
		r.script(tooMany("", "service\nforged=line", "1"))
		r.spend(1, urlA)
		equal(t, "SetKey", r.gateway.SetKey("dead", ""), nil)
		r.spend(6, urlA)
		equal(t, "SetKey", r.gateway.SetKey("live", "2:5"), nil)
		r.spend(1, urlA)
		r.ok(r.several(3, urlA, high...)()...)

		var messages []string
		for _, match := range regexp.MustCompile(`msg="riotlimit: ([^"]+)"`).FindAllStringSubmatch(log.String(), -1) {
			messages = append(messages, match[1])
		}
		equal(t, "messages", messages, []string{"429 from Riot", "Riot rejects the key", "limit changed", "long wait"})
		equal(t, "lines", strings.Count(log.String(), "\n"), 4)
	})
}
