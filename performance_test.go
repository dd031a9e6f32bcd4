package riotlimit_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/cache"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/riottest"
)

// roomyHeaders advertise limits that never bind, with a count that moves.
var roomyHeaders = func() (all [64]http.Header) {
	for i := range all {
		n := strconv.Itoa(i + 1)
		all[i] = http.Header{
			"X-App-Rate-Limit": {"100000000:1,1000000000:10"}, "X-App-Rate-Limit-Count": {n + ":1," + n + ":10"},
			"X-Method-Rate-Limit": {"1000000000:10"}, "X-Method-Rate-Limit-Count": {n + ":10"},
		}
	}
	return all
}()

// instant answers at once. Its response is one allocation.
func instant() http.RoundTripper {
	var calls atomic.Uint64
	return rig.TransportFunc(func(req *http.Request) (*http.Response, error) {
		header := roomyHeaders[calls.Add(1)%uint64(len(roomyHeaders))]
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: http.NoBody, Request: req}, nil
	})
}

// yardstick is the least that any transport which adds a key must do.
func yardstick(base http.RoundTripper) http.RoundTripper {
	return rig.TransportFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header.Set("X-Riot-Token", testKey)
		return base.RoundTrip(req)
	})
}

// productionKey answers at once, with a production key's limits. Its counts are
// those of one request every 25 ms, which is 80% of that key's rate.
func productionKey() http.RoundTripper {
	const perShort, perLong = 400, 24_000
	all := make([]http.Header, perLong)
	for i := range all {
		all[i] = http.Header{
			"X-App-Rate-Limit": {riottest.ProductionLimit}, "X-App-Rate-Limit-Count": {fmt.Sprintf("%d:10,%d:600", i%perShort+1, i+1)},
			"X-Method-Rate-Limit": {"2000:10"}, "X-Method-Rate-Limit-Count": {fmt.Sprintf("%d:10", i%perShort+1)},
		}
	}
	calls := 0
	return rig.TransportFunc(func(req *http.Request) (*http.Response, error) {
		calls++
		return &http.Response{StatusCode: http.StatusOK, Header: all[(calls-1)%perLong], Body: http.NoBody, Request: req}, nil
	})
}

// steadily makes a request every 25 ms of a fake clock, so that none has to wait.
func steadily(b *testing.B, clock *clockwork.FakeClock, rt http.RoundTripper, next func() *http.Request) {
	b.ReportAllocs()
	for b.Loop() {
		clock.Advance(25 * ms)
		resp := rig.Must(rt.RoundTrip(next()))
		_, _ = io.Copy(io.Discard, resp.Body)
		_ = resp.Body.Close()
	}
}

// BenchmarkRequest is the cost of a request under a production key's limits.
func BenchmarkRequest(b *testing.B) {
	req := rig.Request(b.Context(), urlA, "X-Riot-Token", testKey)
	same, key := func() *http.Request { return req }, riotlimit.WithKey(testKey)
	b.Run("yardstick", func(b *testing.B) { steadily(b, clockwork.NewFakeClock(), yardstick(productionKey()), same) })
	for _, tc := range []struct {
		name string
		opts []riotlimit.Option
	}{
		{"default", rig.Opts(key)},
		{"carried-key", nil},
		{"cap", rig.Opts(key, riotlimit.WithConcurrency(64))},
		{"budget", rig.Opts(key, riotlimit.WithBudget("b", 1), riotlimit.WithDefaultBudget("b"))},
	} {
		b.Run(tc.name, func(b *testing.B) {
			clock := clockwork.NewFakeClock()
			steadily(b, clock, rig.Must(riotlimit.New(productionKey(), append(tc.opts, riotlimit.WithClock(clock))...)), same)
		})
	}
}

// BenchmarkCache is a request and the reading of its body, at the sizes of a real match and timeline.
func BenchmarkCache(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		body := bytes.Repeat([]byte("x"), size)
		for _, kind := range []string{"off", "miss", "hit"} {
			b.Run(fmt.Sprint(size, "/", kind), func(b *testing.B) {
				clock, riot, serial := clockwork.NewFakeClock(), productionKey(), 0
				options := rig.Opts(riotlimit.WithKey(testKey), riotlimit.WithClock(clock))
				if kind != "off" {
					options = append(options, riotlimit.WithCache(cache.Config{}))
				}
				transport := rig.Must(riotlimit.New(rig.TransportFunc(func(req *http.Request) (*http.Response, error) {
					resp, err := riot.RoundTrip(req)
					resp.Body = io.NopCloser(struct{ io.Reader }{bytes.NewReader(body)}) // copied, as from a connection
					return resp, err
				}), options...))
				steadily(b, clock, transport, func() *http.Request {
					if kind != "hit" {
						serial++
					}
					return rig.Request(b.Context(), fmt.Sprint(urlA, serial))
				})
			})
		}
	}
}

// loopback starts a server that answers like instant, and counts its connections.
func loopback(tb testing.TB, start func(*httptest.Server)) (*httptest.Server, *atomic.Int64) {
	var calls, connections atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for name, values := range roomyHeaders[calls.Add(1)%int64(len(roomyHeaders))] {
			w.Header()[name] = values
		}
		_, _ = io.WriteString(w, "{}")
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	start(server)
	tb.Cleanup(server.Close)
	return server, &connections
}

// BenchmarkLoopback is a whole request over TLS, with and without Wrap. It runs in
// real time, so the limits never bind.
func BenchmarkLoopback(b *testing.B) {
	for _, protocol := range []string{"http1", "http2"} {
		server, _ := loopback(b, func(s *httptest.Server) {
			s.EnableHTTP2 = protocol == "http2"
			s.StartTLS()
		})
		get := func(client *http.Client, url string) func(*testing.B) {
			return func(b *testing.B) {
				req := rig.Request(b.Context(), url+matchPath, "X-Riot-Token", testKey)
				b.ReportAllocs()
				for b.Loop() {
					resp := rig.Must(client.Do(req))
					_, _ = io.Copy(io.Discard, resp.Body)
					_ = resp.Body.Close()
				}
			}
		}
		wrapped := rig.Must(riotlimit.Wrap(server.Client(), riotlimit.WithKey(testKey), riotlimit.WithBaseURL(server.URL+"/{routing}")))
		b.Run(protocol+"/bare", get(server.Client(), server.URL+"/europe"))
		b.Run(protocol+"/wrapped", get(wrapped, europe))
	}
}

func TestRequestAllocations(t *testing.T) {
	transport, req := rig.Must(riotlimit.New(instant(), riotlimit.WithKey(testKey))), rig.Request(t.Context(), urlA)
	allocations := testing.AllocsPerRun(1000, func() { _ = rig.Must(transport.RoundTrip(req)).Body.Close() })
	rig.Within(t, "allocations, the response included", int(allocations), 1, 14)
}
