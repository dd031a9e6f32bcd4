package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// BenchmarkRelay sends requests over loopback through the relay, with its default
// settings, and through a ReverseProxy that only adds the key. The limits never
// bind, or it would measure them.
func BenchmarkRelay(b *testing.B) {
	var serial atomic.Int64
	fresh := func(path string) func() string {
		return func() string { return fmt.Sprint(path, serial.Add(1)) }
	}
	for _, tc := range []struct {
		name string
		size int
		path func() string
	}{
		{"account", 2 << 10, fresh(account)},
		{"match/miss", 100_000, fresh(match)},
		{"match/hit", 100_000, func() string { return match }},
		{"timeline/miss", 1_000_000, fresh(match)},
		{"timeline/hit", 1_000_000, func() string { return match }},
	} {
		b.Run(tc.name, func(b *testing.B) { benchmarkRelay(b, tc.size, tc.path) })
	}
}

func benchmarkRelay(b *testing.B, size int, path func() string) {
	body := strings.Repeat("x", size)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		h := w.Header()
		h["X-App-Rate-Limit"], h["X-App-Rate-Limit-Count"] = []string{"100000000:1,1000000000:10"}, []string{"2:1,2:10"}
		h["X-Method-Rate-Limit"], h["X-Method-Rate-Limit-Count"] = []string{"1000000000:10"}, []string{"2:10"}
		_, _ = io.WriteString(w, body)
	}))
	defer upstream.Close()
	to := must(url.Parse(upstream.URL))

	bare := newLoad(b, &httputil.ReverseProxy{
		Transport:  &http.Transport{MaxIdleConnsPerHost: 1024},
		BufferPool: &buffers{},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(to)
			r.Out.Header.Set("X-Riot-Token", "key")
		},
	})
	relay := newLoad(b, must(newRelay(must(load("", "RIOT_TOKEN=key", "UPSTREAM_URL="+upstream.URL+"/{routing}")), nil, quiet, true)))
	for b.Loop() { // in turns, so that both meet the same noise
		bare.round(b, path)
		relay.round(b, path)
	}
	bare.report(b, "bare")
	relay.report(b, "relay")
}

// A proxyLoad is a proxy's clients, and what they have measured.
type proxyLoad struct {
	url    string
	client *http.Client
	took   time.Duration
	each   []time.Duration
}

func newLoad(b *testing.B, proxy http.Handler) *proxyLoad {
	server := httptest.NewServer(proxy)
	b.Cleanup(server.Close)
	return &proxyLoad{url: server.URL, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}}
}

func (l *proxyLoad) round(b *testing.B, path func() string) {
	const clients, calls = 32, 20
	each, start := make([]time.Duration, clients*calls), time.Now()
	var all sync.WaitGroup
	for mine := range slices.Chunk(each, calls) {
		all.Go(func() {
			for i := range mine {
				start := time.Now()
				resp := must(l.client.Get(l.url + path()))
				_, _ = io.Copy(io.Discard, resp.Body)
				_ = resp.Body.Close()
				if resp.StatusCode != http.StatusOK {
					b.Error(resp.Status)
				}
				mine[i] = time.Since(start)
			}
		})
	}
	all.Wait()
	l.took, l.each = l.took+time.Since(start), append(l.each, each...)
}

func (l *proxyLoad) report(b *testing.B, name string) {
	slices.Sort(l.each)
	b.ReportMetric(float64(len(l.each))/l.took.Seconds(), name+"-req/s")
	b.ReportMetric(float64(l.each[len(l.each)*99/100].Microseconds()), name+"-p99-µs")
}
