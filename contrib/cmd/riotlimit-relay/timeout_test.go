package main

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit/riottest"
)

func TestSlowRiot(t *testing.T) {
	silent := riottest.Fault{Delay: time.Hour, For: time.Hour}
	for _, tc := range []struct {
		name, setting    string
		fault            riottest.Fault
		status, attempts int
		within           time.Duration
	}{
		{"silent", "", silent, 504, 1, 15 * time.Second},
		{"silent, with RiftRelay's default spelt out", "UPSTREAM_TIMEOUT=0", silent, 504, 1, 15 * time.Second},
		{"slow", "", riottest.Fault{Delay: 14 * time.Second}, 200, 1, 14 * time.Second},
		{"a 503 is still retried", "", riottest.Fault{Status: 503}, 200, 2, 2 * time.Second},
		{"a set timeout is retried", "UPSTREAM_TIMEOUT=2s", riottest.Fault{Delay: time.Hour}, 200, 2, 4 * time.Second},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBench("100:1", tc.setting)
				if err := b.gateway.Script(tc.fault); err != nil {
					t.Fatal(err)
				}
				start := time.Now()
				status := b.get(match).Code
				if took := time.Since(start); status != tc.status || len(b.seen) != tc.attempts || took > tc.within {
					t.Errorf("got %d after %d attempts and %v", status, len(b.seen), took)
				}
			})
		})
	}
}

func TestTimeoutOfTheBaseTransportIsA504(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := newPipes() // nothing accepts its connections
		base := &http.Transport{DialContext: silent.dial, TLSHandshakeTimeout: 10 * time.Second}
		b := &bench{relay: must(newRelay(must(load("", "RIOT_TOKEN=only")), base, quiet, true))}
		if w := b.get(match); w.Code != 504 {
			t.Errorf("got %d %s, want 504", w.Code, w.Body)
		}
	})
}
