package main

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestCrawl(t *testing.T) {
	for name, tc := range map[string]struct {
		unlimited bool
		want      string
	}{
		"with the limiter": {false, `429s +0\nquota used +(9\d|100)%.*\ncache saved +[1-9]\d+ .*\nnormal wait .*\nhigh wait +median 0s`},
		"without it":       {true, `429s +[1-9]\d+\n`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gateway, err := newFake()
				if err != nil {
					t.Fatal(err)
				}
				var out strings.Builder
				s := settings{region: " Europe", player: "A b #EUW", length: 12 * time.Second, unlimited: tc.unlimited}
				if err := crawlThrough(t.Context(), gateway, "key", s, &out); err != nil {
					t.Fatal(err)
				}
				time.Sleep(time.Second) // requests on the wire land
				if !regexp.MustCompile(tc.want).MatchString(out.String()) || strings.Contains(out.String(), "\r") {
					t.Errorf("want plain lines that match %q, got:\n%s", tc.want, &out)
				}
			})
		})
	}
}

func TestBadSettings(t *testing.T) {
	for want, s := range map[string]settings{
		"RIOT_TOKEN": {token: `" , "`},
		"-region":    {region: "example.com/", player: "A#B", length: time.Second},
		"-player":    {region: "asia", player: "A", length: time.Second},
	} {
		if err := run(t.Context(), s, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that names %s", err, want)
		}
	}
}
