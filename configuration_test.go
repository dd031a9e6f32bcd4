package riotlimit_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
)

func TestBadOptionsAreNamed(t *testing.T) {
	for name, bad := range map[string][]riotlimit.Option{
		"WithKey":             {riotlimit.WithKey(" "), riotlimit.WithKey("a,b"), riotlimit.WithKey("a\nb"), riotlimit.WithKey("é")},
		"WithKeyPool":         {riotlimit.WithKeyPool(), riotlimit.WithKeyPool("a", "")},
		"WithGameKey":         {riotlimit.WithGameKey("", "a"), riotlimit.WithGameKey("lol", ""), riotlimit.WithGameKey(testKey, "lol")},
		"WithClock":           {riotlimit.WithClock(nil)},
		"WithRegistry":        {riotlimit.WithRegistry(nil)},
		"WithLedger":          {riotlimit.WithLedger(nil)},
		"WithLogger":          {riotlimit.WithLogger(nil)},
		"WithConcurrency":     {riotlimit.WithConcurrency(0)},
		"WithBaseURL":         {riotlimit.WithBaseURL("proxy"), riotlimit.WithBaseURL("http://{routing}.api.riotgames.com")},
		"WithInitialLimit":    {riotlimit.WithInitialLimit(""), riotlimit.WithInitialLimit("20/1")},
		"WithPacing":          {riotlimit.WithPacing(9)},
		"WithMaxWait":         {riotlimit.WithMaxWait(-1)},
		"WithQueueLength":     {riotlimit.WithQueueLength(0)},
		"WithBudget":          {riotlimit.WithBudget("", 0.5), riotlimit.WithBudget("b", 30), riotlimit.WithBudget("b", math.NaN())},
		"WithDefaultBudget":   {riotlimit.WithDefaultBudget("undefined")},
		"WithDefaultPriority": {riotlimit.WithDefaultPriority(7)},
		"WithDefaultGame":     {riotlimit.WithDefaultGame("a/b")},
		"WithAttemptTimeout":  {riotlimit.WithAttemptTimeout(-1)},
		"WithRetries":         {riotlimit.WithRetries(-1)},
		"WithRetryPolicy":     {riotlimit.WithRetryPolicy(nil)},
		"WithBackoff":         {riotlimit.WithBackoff(0, second, nil), riotlimit.WithBackoff(second, ms, nil)},
		"WithMaxRetryAfter":   {riotlimit.WithMaxRetryAfter(0)},
		"index 0 is nil":      {nil},
	} {
		for _, opt := range bad {
			_, err := riotlimit.New(nil, opt)
			rig.Mentions(t, err, name)
			hidesKey(t, err)
		}
	}
	_, err := riotlimit.New(nil, riotlimit.WithKey("a"), riotlimit.WithKey("b"), riotlimit.WithRetries(-1))
	rig.Mentions(t, err, "WithKeyPool", "WithRetries")
}

func TestWrapCopies(t *testing.T) {
	original := &http.Client{Timeout: time.Minute}
	wrapped := rig.Must(riotlimit.Wrap(original))
	if original.Transport != nil || wrapped.Timeout != time.Minute {
		t.Errorf("got %+v from %+v, want a copy that differs only in its transport", wrapped, original)
	}
	_, err := riotlimit.Wrap(wrapped)
	rig.Mentions(t, err, "With")
}

func TestWithRefusesWhatSiblingsShare(t *testing.T) {
	parent := rig.Must(riotlimit.New(nil))
	for want, opt := range map[string]riotlimit.Option{
		"SetKeys":      riotlimit.WithKey("other"),
		"WithRegistry": riotlimit.WithRegistry(limiter.NewRegistry()),
		"WithClock":    riotlimit.WithClock(clockwork.NewFakeClock()),
	} {
		_, err := parent.With(opt)
		rig.Mentions(t, err, want)
	}
	if _, err := parent.With(riotlimit.WithClock(clockwork.NewRealClock())); err != nil {
		t.Errorf("the real clock is the default, yet: %v", err)
	}
}

func TestTransportsShareARegistry(t *testing.T) {
	rig.Setup{App: "2:10", Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		// The key comes in the query here, and as an option there.
		other := &rig.Rig{T: t, Start: r.Start, Transport: rig.Must(riotlimit.New(r.Gateway, riotlimit.WithRegistry(r.Transport.Registry())))}
		r.Spend(1, urlA)
		r.With().Spend(1, urlA)
		rig.Equal(t, "third call", other.Spend(1, urlA+"?api_key="+testKey), 10*second)
	})
}

func TestBaseURL(t *testing.T) {
	rig.Setup{
		Opts: rig.Opts(riotlimit.WithBaseURL(" http://proxy.internal/{routing}/{game}/\r")),
		Base: rig.Replies(rig.Reply(200)),
	}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, account+"?a=%2F")
		got := r.AllSent()[0]
		rig.Equal(t, "URL", got.URL.String(), "http://proxy.internal/europe/riot/account/v1/accounts/by-riot-id/Some%20One/EUW?a=%2F")
		rig.Equal(t, "Host and key", []string{got.Host, got.Header.Get("X-Riot-Token")}, []string{"", testKey})
	})
}

func TestWithoutLimiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.Setup{App: "1:10", Opts: rig.Opts(riotlimit.WithoutLimiting(), riotlimit.WithConcurrency(1))}.Build(t)
		rig.Equal(t, "the retry", r.Spend(2, urlA, high...), 11*second)
		rig.Equal(t, "sends", r.SentTimes(), []time.Duration{0, 0, 11 * second})
		rig.Equal(t, "headers", r.AllSent()[0].Header, http.Header{"X-Riot-Token": {testKey}})
	})
}

func TestProxyThatOwnsTheQueueGetsTheTerms(t *testing.T) {
	ok := func(*http.Request, http.RoundTripper) (*http.Response, error) { return rig.Reply(200), nil }
	rig.Setup{Base: ok, Opts: rig.Opts(riotlimit.WithBaseURL("http://relay/{routing}"), riotlimit.WithBudget("b", 0.5))}.Play(t, func(t *testing.T, r *rig.Rig) {
		ctx := riotlimit.ForTenant(priority.With(r.Timeout(3*second), priority.High), "a\nb")
		behindRelay := r.With(riotlimit.WithoutLimiting(), riotlimit.WithDefaultBudget("only the relay knows"), riotlimit.WithMaxWait(2*second))
		r.OK(behindRelay.Do(rig.Request(ctx, urlA)), behindRelay.Do(rig.Request(ctx, urlA)), r.Do(rig.Request(riotlimit.InBudget(ctx, "b"), urlA)))
		for _, s := range r.AllSent()[:2] {
			rig.Equal(t, "headers", s.Header, http.Header{"X-Riot-Token": {testKey},
				"X-Priority": {"high"}, "X-Rate-Budget": {"only the relay knows"}, "X-Rate-Tenant": {"a%0Ab"}, "X-Max-Wait": {"2000ms"}, "X-Timeout": {"3000ms"}})
		}
		rig.Equal(t, "headers with a pacer of its own", r.AllSent()[2].Header, http.Header{"X-Riot-Token": {testKey}})
	})
}

func TestWithoutCountsGoesByItsOwnLog(t *testing.T) {
	rig.Setup{Base: rig.Replies(rig.Counted("10:10", "9:10")), Opts: rig.Opts(riotlimit.WithoutCounts())}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		rig.Equal(t, "used", r.AppWindow().Used, 1)
	})
}

func TestInitialLimitHoldsUntilRiotNamesOne(t *testing.T) {
	rig.Setup{Base: rig.Replies(rig.Reply(200), rig.Reply(200)), Opts: rig.Opts(riotlimit.WithInitialLimit(` "2:30" `), bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		rig.Equal(t, "third call", r.Spend(3, urlA), 30*second)
		rig.Equal(t, "once the limit is known", r.Spend(50, urlA), 30*second)
	})
}

func TestRateLimitErrors(t *testing.T) {
	rig.Setup{Opts: rig.Opts(noRetries)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(rig.TooMany("", "method", "7"), rig.TooMany("", "method", "7"))
		res := r.Get(urlA)
		rig.Equal(t, "body", res.Body, `{"status":{"message":"Too Many Requests","status_code":429}}`)
		for _, err := range []error{report.CheckRateLimit(res.Resp), r.With(riotlimit.WithRateLimitErrors()).Get(urlA).Err} {
			var limited *report.RateLimitError
			if !errors.As(err, &limited) {
				t.Fatalf("got %v, want a RateLimitError", err)
			}
			rig.Equal(t, "error", fmt.Sprint(limited.Host, " ", limited.Operation, " ", limited.LimitType, " ", limited.RetryAfter), "europe "+opA+" method 7s")
		}
		rig.Equal(t, "for a 200", report.CheckRateLimit(r.Get(urlA).Resp), nil)
	})
}

func TestCapFreesAPlaceWithoutClose(t *testing.T) {
	rig.Setup{Latency: 50 * ms, Opts: rig.Opts(riotlimit.WithConcurrency(2))}.Play(t, func(t *testing.T, r *rig.Rig) {
		for range 3 {
			rig.Must(r.Transport.RoundTrip(rig.Request(t.Context(), urlA))) // as some SDKs do not
		}
		// Siblings and hosts share the two places.
		here, there := r.Several(3, urlA), r.With().Several(3, "https://asia.api.riotgames.com"+matchPath)
		rig.Equal(t, "six more", r.OK(append(here(), there()...)...), 600*ms)
	})
}

func TestWaitingForQuotaHoldsNoPlace(t *testing.T) {
	rig.Setup{Methods: map[string]string{opA: "1:60"}, Opts: rig.Opts(riotlimit.WithConcurrency(1))}.Play(t, func(t *testing.T, r *rig.Rig) {
		a := r.Several(3, urlA)
		rig.Equal(t, "B", r.Spend(1, urlB), 0)
		r.OK(a()...)
	})
}

func TestNilBaseReusesConnections(t *testing.T) {
	const workers, rounds = 200, 5
	var round sync.WaitGroup
	server, connections := loopback(t, func(s *httptest.Server) {
		answer := s.Config.Handler
		s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.RawQuery != "probe" { // every worker is in flight at once
				round.Done()
				round.Wait()
			}
			answer.ServeHTTP(w, req)
		})
		s.Start()
	})
	r := &rig.Rig{T: t, Transport: rig.Must(riotlimit.New(nil, riotlimit.WithBaseURL(server.URL)))}
	defer r.Transport.CloseIdleConnections()
	r.Spend(1, urlA+"?probe")
	for range rounds {
		round.Add(workers)
		var all sync.WaitGroup
		for range workers {
			all.Go(func() { r.Spend(1, urlA) })
		}
		all.Wait()
	}
	rig.Within(t, "connections", int(connections.Load()), workers, workers*3/2)
}

// A network is an in-memory listener. Connections that are dialled while it is
// healthy go silent once it is not.
type network struct {
	net.Listener
	accepted chan net.Conn
	silenced atomic.Int32 // connections up to this number
	dialled  atomic.Int32
}

func (n *network) Accept() (net.Conn, error) {
	if conn, open := <-n.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (n *network) Close() error { return nil }

func (n *network) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	n.accepted <- server
	return silentConn{client, n, n.dialled.Add(1)}, nil
}

type silentConn struct {
	net.Conn
	network *network
	number  int32
}

func (c silentConn) Write(p []byte) (int, error) {
	if c.number <= c.network.silenced.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// overHTTP2 gives a test a rig with the default base, whose connections lead to handler.
func overHTTP2(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *network, *rig.Rig)) {
	defer func(standard http.RoundTripper) { http.DefaultTransport = standard }(http.DefaultTransport)
	synctest.Test(t, func(t *testing.T) {
		var protocols http.Protocols
		protocols.SetUnencryptedHTTP2(true)
		n, server := &network{accepted: make(chan net.Conn)}, &http.Server{Handler: handler, Protocols: &protocols}
		http.DefaultTransport = &http.Transport{DialContext: n.dial, Protocols: &protocols}
		var serving sync.WaitGroup
		serving.Go(func() { _ = server.Serve(n) })

		r := rig.Bare(t, nil, riotlimit.WithKey(testKey), riotlimit.WithBaseURL("http://proxy/{routing}"))
		test(t, n, r)
		r.Transport.CloseIdleConnections()
		close(n.accepted)
		serving.Wait()
		_ = server.Close()
	})
}

func TestPingFindsASilentConnection(t *testing.T) {
	overHTTP2(t, func(http.ResponseWriter, *http.Request) {}, func(t *testing.T, n *network, r *rig.Rig) {
		r.Spend(1, urlA)
		n.silenced.Store(1)
		rig.Within(t, "the next call", r.Spend(1, urlA), 15*second, 17*second)
		rig.Equal(t, "connections", n.dialled.Load(), 2)
	})
}

func TestSlowHeadersFailOnlyAnAttemptThatShouldBePrompt(t *testing.T) {
	var slow atomic.Bool
	handler := func(_ http.ResponseWriter, req *http.Request) {
		if slow.Swap(false) {
			select {
			case <-time.After(45 * second):
			case <-req.Context().Done():
			}
		}
	}
	for name, tc := range map[string]struct {
		url         string
		opts        []riotlimit.Option
		least, most time.Duration
	}{
		"Riot":                 {urlA, nil, 31 * second, 32 * second},
		"another host":         {"http://example.com/", nil, 45 * second, 45 * second},
		"a proxy that queues":  {urlA, rig.Opts(riotlimit.WithoutLimiting()), 45 * second, 45 * second},
		"a timeout of its own": {urlA, rig.Opts(riotlimit.WithAttemptTimeout(time.Minute)), 45 * second, 45 * second},
	} {
		overHTTP2(t, handler, func(t *testing.T, _ *network, r *rig.Rig) {
			slow.Store(true)
			rig.Within(t, name, r.With(tc.opts...).Spend(1, tc.url), tc.least, tc.most)
		})
	}
}
