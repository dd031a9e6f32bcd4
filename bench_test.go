package riotlimit_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/route"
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
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		header := roomyHeaders[calls.Add(1)%uint64(len(roomyHeaders))]
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: http.NoBody, Request: req}, nil
	})
}

// requests returns one for each of the first n operations on a host.
func requests(host string, n int) []*http.Request {
	var all []*http.Request
	for _, op := range route.Table[len(route.Table)-n:] {
		path := regexp.MustCompile(`{\w+}`).ReplaceAllString(op.Path, "EUW1_7000000001")
		all = append(all, must(http.NewRequest(op.Verb, "https://"+host+route.Domain+path, nil)))
	}
	return all
}

func manyKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint("RGAPI-", i)
	}
	return keys
}

// drive has each of GOMAXPROCS callers cycle through its own requests.
func drive(b *testing.B, rt http.RoundTripper, of func(caller int) []*http.Request) {
	var callers atomic.Int64
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		all := of(int(callers.Add(1)))
		for i := 0; pb.Next(); i++ {
			resp, err := rt.RoundTrip(all[i%len(all)])
			if err != nil {
				b.Error(err)
				return
			}
			_, _ = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
		}
	})
}

// yardstick is the least that any transport which adds a key must do.
func yardstick(base http.RoundTripper) http.RoundTripper {
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header.Set("X-Riot-Token", testKey)
		return base.RoundTrip(req)
	})
}

// BenchmarkRequest is the cost of a request under limits that never bind.
func BenchmarkRequest(b *testing.B) {
	oneHost := func(n int) func(int) []*http.Request {
		return func(int) []*http.Request { return requests("euw1", n) }
	}
	key := riotlimit.WithKey(testKey)
	b.Run("yardstick", func(b *testing.B) { drive(b, yardstick(instant()), oneHost(4)) })
	b.Run("default", func(b *testing.B) { drive(b, must(riotlimit.New(instant(), key)), oneHost(4)) })
	b.Run("cap", func(b *testing.B) {
		drive(b, must(riotlimit.New(instant(), key, riotlimit.WithConcurrency(64))), oneHost(4))
	})
	b.Run("budget", func(b *testing.B) {
		drive(b, must(riotlimit.New(instant(), key, riotlimit.WithBudget("b", 0.5), riotlimit.WithDefaultBudget("b"))), oneHost(4))
	})
	b.Run("carried-key", func(b *testing.B) {
		drive(b, must(riotlimit.New(instant())), func(int) []*http.Request {
			all := requests("euw1", 4)
			for _, req := range all {
				req.Header.Set("X-Riot-Token", testKey)
			}
			return all
		})
	})
	b.Run("16-hosts", func(b *testing.B) {
		drive(b, must(riotlimit.New(instant(), key)), func(caller int) (all []*http.Request) {
			for i := range 8 {
				all = append(all, requests(fmt.Sprint("host", (caller*8+i)%16), 4)...)
			}
			return all
		})
	})
	b.Run("50-keys-82-operations", func(b *testing.B) {
		drive(b, must(riotlimit.New(instant(), riotlimit.WithKeyPool(manyKeys(50)...))), oneHost(len(route.Table)))
	})
}

// BenchmarkProductionKey is the cost of a request at 80% of a production key's
// rate, where none waits and none takes the shortcut. It includes the fake gateway's.
func BenchmarkProductionKey(b *testing.B) {
	clock := clockwork.NewFakeClock()
	gateway := func() http.RoundTripper {
		return must(riottest.New(riottest.Config{
			Clock:   clock,
			Keys:    map[string]string{testKey: riottest.ProductionLimit},
			Service: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		}))
	}
	req := must(http.NewRequest(http.MethodGet, europe+matchPath, nil))
	crawl := func(rt http.RoundTripper) func(*testing.B) {
		return func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				clock.Advance(25 * ms)
				resp := must(rt.RoundTrip(req))
				if _ = resp.Body.Close(); resp.StatusCode != http.StatusOK {
					b.Fatal(resp.Status)
				}
			}
		}
	}
	b.Run("yardstick", crawl(yardstick(gateway())))
	b.Run("default", crawl(must(riotlimit.New(gateway(), riotlimit.WithKey(testKey), riotlimit.WithClock(clock)))))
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

// BenchmarkLoopback is a whole request over TLS, with and without Wrap.
func BenchmarkLoopback(b *testing.B) {
	for _, protocol := range []string{"http1", "http2"} {
		server, _ := loopback(b, func(s *httptest.Server) {
			s.EnableHTTP2 = protocol == "http2"
			s.StartTLS()
		})
		get := func(client *http.Client, url string) func(*testing.B) {
			return func(b *testing.B) {
				drive(b, transportFunc(client.Do), func(int) []*http.Request {
					req := must(http.NewRequest(http.MethodGet, url+matchPath, nil))
					req.Header.Set("X-Riot-Token", testKey)
					return []*http.Request{req}
				})
			}
		}
		wrapped := must(riotlimit.Wrap(server.Client(), riotlimit.WithKey(testKey), riotlimit.WithBaseURL(server.URL+"/{routing}")))
		b.Run(protocol+"/bare", get(server.Client(), server.URL+"/europe"))
		b.Run(protocol+"/wrapped", get(wrapped, europe))
	}
}
