package riotlimit_test

import (
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestBackoffGrowsWithoutRetryAfter(t *testing.T) {
	for _, retryAfter := range []string{"", "0"} {
		rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Script(rig.TooMany("", "", retryAfter), rig.TooMany("", "", retryAfter))
			r.Spend(1, urlA)
			at := r.SentTimes()
			rig.Within(t, "first wait", at[1]-at[0], second, 1250*ms)
			rig.Within(t, "second wait", at[2]-at[1], 2*second, 2500*ms)
		})
	}
}

func TestOneFailureDelaysOnlyItsOwnRequest(t *testing.T) {
	for _, fault := range []riottest.Fault{{Status: 500}, {Status: 503, Bare: true}, rig.TooMany("", "", ""), {Drop: true}} {
		rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Spend(1, urlA)
			r.Script(fault)
			unlucky := r.Several(1, urlA)
			rig.Equal(t, "the others", r.Spend(5, urlA), 0)
			rig.Within(t, "its retry", r.OK(unlucky()...), second, 1250*ms)
		})
	}
}

func TestLaterCallerGetsItsOwnRetries(t *testing.T) {
	rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(riottest.Fault{Status: 502, Times: 5})
		rig.Equal(t, "the first caller", r.Get(urlA).Status, 502)
		time.Sleep(20 * second)
		r.Spend(1, urlA)
	})
}

func TestRetryKeepsItsPlace(t *testing.T) {
	rig.Setup{App: "1:10"}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(riottest.Fault{Status: 503})
		unlucky, backlog := r.Several(1, urlA), r.Several(50, urlA)
		rig.Equal(t, "the retry", r.OK(unlucky()...), 10*second)
		r.OK(backlog()...)
	})
}

func TestRetryThatTheLimitsRuleOutIsNotWaitedFor(t *testing.T) {
	rig.Setup{App: "1:60"}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(riottest.Fault{Status: 502})
		res := r.Do(rig.Request(r.Timeout(10*second), urlA, high...))
		rig.Equal(t, "status and time", []int{res.Status, int(res.At)}, []int{502, 0})
	})
}

func TestRefusedRetryReturnsRiotsReply(t *testing.T) {
	rig.Setup{App: "2:60"}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(riottest.Fault{Status: 502})
		end := r.Begin(rig.Request(t.Context(), urlA, "X-Max-Wait", "10s"))
		r.Spend(1, urlA, high...) // takes the retry's slot
		rig.Equal(t, "status", end().Status, 502)
		rig.Equal(t, "body is whole", strings.HasSuffix(end().Body, "502}}"), true)
	})
}

func TestRequestThatCannotBeWrittenIsItsOwnFault(t *testing.T) {
	server, _ := loopback(t, func(s *httptest.Server) { s.EnableHTTP2 = true; s.StartTLS() })
	r := rig.Bare(t, server.Client().Transport, riotlimit.WithKey(testKey), riotlimit.WithBaseURL(server.URL+"/{routing}"))
	defer r.Transport.CloseIdleConnections()
	r.Spend(1, urlA)
	for _, header := range [][]string{{"Upgrade", "h2c"}, {"X-Note", "two\nlines"}} {
		for range 10 {
			rig.Equal(t, header[0]+" is a bad request", errors.Is(r.Get(urlA, header...).Err, report.ErrBadRequest), true)
		}
	}
	rig.Equal(t, "pause", r.Transport.Registry().Snapshot()[0].Buckets[1].Pause, 0)
	r.Spend(1, urlA, "X-Max-Wait", "0")
}
