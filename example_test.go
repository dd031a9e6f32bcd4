package riotlimit_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

// Wrap a client, and use it as before.
func ExampleWrap() {
	fake, err := riottest.New(riottest.Config{}) // a program would wrap http.DefaultClient
	if err != nil {
		log.Fatal(err)
	}
	client, err := riotlimit.Wrap(&http.Client{Transport: fake}, riotlimit.WithKey("RGAPI-example"))
	if err != nil {
		log.Fatal(err)
	}

	resp, err := client.Get("https://europe.api.riotgames.com/lol/match/v5/matches/EUW1_1")
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "after", report.StatsOf(resp).Attempts, "attempt")
	fmt.Printf("%+v\n", headers.Parse(resp.Header).App)
	// Output:
	// 200 OK after 1 attempt
	// [{Limit:20 Span:1s Count:1} {Limit:100 Span:2m0s Count:1}]
}

// An SDK that passes no context gets its priority from its client. Give each
// SDK client its own sibling.
func ExampleTransport_With() {
	fake, err := riottest.New(riottest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	crawl, err := riotlimit.New(fake, riotlimit.WithKey("RGAPI-example"), riotlimit.WithHooks(report.Hooks{
		Admission: func(a report.Admission) { fmt.Println(a.Operation, a.Outcome, "at priority", a.Priority) },
	}))
	if err != nil {
		log.Fatal(err)
	}
	pages, err := crawl.With(riotlimit.WithDefaultPriority(priority.High), riotlimit.WithMaxWait(2*time.Second))
	if err != nil {
		log.Fatal(err)
	}

	sdk := func(client *http.Client) { // as in golio.NewClient("unused", golio.WithClient(client))
		if resp, err := client.Get("https://euw1.api.riotgames.com/lol/status/v4/platform-data?api_key=unused"); err == nil {
			resp.Body.Close()
		}
	}
	sdk(&http.Client{Transport: crawl})
	sdk(&http.Client{Transport: pages})
	// Output:
	// lol-status-v4.getPlatformData admitted at priority normal
	// lol-status-v4.getPlatformData admitted at priority high
}

// On a fake clock, an hour of crawling takes milliseconds.
func ExampleWithClock() {
	clock := clockwork.NewFakeClock()
	fake, err := riottest.New(riottest.Config{Clock: clock})
	if err != nil {
		log.Fatal(err)
	}
	client, err := riotlimit.Wrap(&http.Client{Transport: fake}, riotlimit.WithKey("RGAPI-example"), riotlimit.WithClock(clock))
	if err != nil {
		log.Fatal(err)
	}

	// Whenever something waits, move the clock on.
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		for clock.BlockUntilContext(ctx, 1) == nil {
			clock.Advance(100 * time.Millisecond)
		}
	}()

	start := clock.Now()
	for i := range 3000 {
		resp, err := client.Get(fmt.Sprint("https://europe.api.riotgames.com/lol/match/v5/matches/EUW1_", i))
		if err != nil {
			log.Print(err)
			return
		}
		resp.Body.Close()
	}
	fmt.Printf("%+v in %v\n", fake.Totals(), clock.Since(start).Round(10*time.Minute))
	// Output: {Requests:3000 OverLimit:0} in 1h0m0s
}
