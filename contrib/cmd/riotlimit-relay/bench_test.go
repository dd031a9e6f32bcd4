package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// BenchmarkRelay sends requests over loopback through the relay, with its default
// settings, and through a ReverseProxy that only adds the key.
func BenchmarkRelay(b *testing.B) {
	body := strings.Repeat("x", 2<<10)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		h := w.Header()
		h["X-App-Rate-Limit"], h["X-App-Rate-Limit-Count"] = []string{"100000000:1,1000000000:10"}, []string{"2:1,2:10"}
		h["X-Method-Rate-Limit"], h["X-Method-Rate-Limit-Count"] = []string{"1000000000:10"}, []string{"2:10"}
		_, _ = io.WriteString(w, body)
	}))
	defer upstream.Close()
	to := must(url.Parse(upstream.URL))

	b.Run("bare", func(b *testing.B) {
		drive(b, &httputil.ReverseProxy{
			Transport:  &http.Transport{MaxIdleConnsPerHost: 1024},
			BufferPool: &buffers{},
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(to)
				r.Out.Header.Set("X-Riot-Token", "key")
			},
		})
	})
	b.Run("relay", func(b *testing.B) {
		drive(b, must(newRelay(must(load("", "RIOT_TOKEN=key", "UPSTREAM_URL="+upstream.URL+"/{routing}")), nil, quiet, true)))
	})
}

func drive(b *testing.B, proxy http.Handler) {
	server := httptest.NewServer(proxy)
	defer server.Close()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
	var mu sync.Mutex
	var all []time.Duration
	b.SetParallelism(16)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		var mine []time.Duration
		for pb.Next() {
			start := time.Now()
			resp := must(client.Get(server.URL + match))
			_, _ = io.Copy(io.Discard, resp.Body)
			if _ = resp.Body.Close(); resp.StatusCode != http.StatusOK {
				b.Error(resp.Status)
			}
			mine = append(mine, time.Since(start))
		}
		mu.Lock()
		defer mu.Unlock()
		all = append(all, mine...)
	})
	slices.Sort(all)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "req/s")
	b.ReportMetric(float64(all[len(all)*99/100].Microseconds()), "p99-µs")
}
