// Command crawl walks from an account to its matches and on to their players,
// with urgent page views mixed in, and shows what that did to the key's quota.
//
// With RIOT_TOKEN set it talks to Riot. Without, it starts a fake on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/cache"
	"github.com/riotlimit/riotlimit/riottest"
)

// fakeLimit has the shape of a development key's, with windows short enough to watch.
const fakeLimit = "40:1,120:4"

type settings struct {
	token, region, player string
	length                time.Duration
	unlimited, terminal   bool
}

func main() {
	s := settings{token: os.Getenv("RIOT_TOKEN"), terminal: isatty.IsTerminal(os.Stdout.Fd())}
	flag.StringVar(&s.region, "region", "asia", "regional routing value")
	flag.StringVar(&s.player, "player", "Hide on bush#KR1", "Riot ID to start from")
	flag.DurationVar(&s.length, "for", 12*time.Second, "how long to crawl")
	flag.BoolVar(&s.unlimited, "no-limiter", false, "crawl the fake without the limiter, for contrast")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, s, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "crawl:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings, out io.Writer) error {
	if s.token != "" && !s.unlimited {
		keys, err := riotlimit.ParseKeys(s.token)
		if err != nil {
			return fmt.Errorf("RIOT_TOKEN: %w", err)
		}
		fmt.Fprintf(out, "Crawling Riot's API for %v with the first key in RIOT_TOKEN.\n", s.length)
		return crawlThrough(ctx, http.DefaultTransport, keys[0], s, out)
	}

	gateway, err := newFake()
	if err != nil {
		return err
	}
	server := httptest.NewServer(gateway)
	defer server.Close()
	why := "RIOT_TOKEN is not set"
	if s.unlimited {
		why = "The limiter is off"
	}
	fmt.Fprintf(out, "%s, so this crawls a fake of Riot at %s for %v. Its limit is %s.\n", why, server.URL, s.length, fakeLimit)
	return crawlThrough(ctx, toServer{server}, "RGAPI-fake", s, out)
}

func newFake() (*riottest.Gateway, error) {
	return riottest.New(riottest.Config{
		Keys: map[string]string{"*": fakeLimit},
		Latency: func() (there, back time.Duration) {
			return 10*time.Millisecond + rand.N(10*time.Millisecond), 20*time.Millisecond + rand.N(40*time.Millisecond)
		},
	})
}

// toServer delivers requests for Riot to the fake, which reads their Host header.
type toServer struct{ *httptest.Server }

func (s toServer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.Scheme, req.URL.Host = "http", s.Listener.Addr().String()
	return s.Client().Transport.RoundTrip(req)
}

func crawlThrough(ctx context.Context, base http.RoundTripper, key string, s settings, out io.Writer) error {
	region := strings.ToLower(strings.TrimSpace(s.region))
	if region == "" || strings.Trim(region, "abcdefghijklmnopqrstuvwxyz") != "" {
		return errors.New(`-region must be a word such as "europe", "americas" or "asia"`)
	}
	name, tag, _ := strings.Cut(s.player, "#")
	name, tag = strings.TrimSpace(name), strings.TrimSpace(tag)
	if name == "" || tag == "" || s.length <= 0 {
		return errors.New(`-player must be like "Name#TAG", and -for above 0`)
	}
	m := &meter{base: base, start: time.Now()}
	client := &http.Client{Transport: m}
	if !s.unlimited {
		var err error
		if client, err = riotlimit.Wrap(client, riotlimit.WithCache(cache.Config{})); err != nil { // all that the limiter takes
			return err
		}
	}

	// A deadline would be a time limit on every request, and so change how far they may burst.
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(s.length, cancel).Stop()
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		m.showProgress(ctx, out, s.terminal)
	}()
	c := crawler{client: client, key: key, meter: m, host: "https://" + region + ".api.riotgames.com"}
	err := c.run(ctx, "/riot/account/v1/accounts/by-riot-id/"+url.PathEscape(name)+"/"+url.PathEscape(tag))
	cancel()
	<-shown
	if err == nil {
		m.summarize(out, s.length)
	}
	return err
}
