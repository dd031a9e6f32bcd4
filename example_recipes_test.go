package riotlimit_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/cache"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/riottest"
)

// A crawl has a pool of workers for each host, and a timeout that leaves out the queue.
func Example_crawl() {
	base, key := fakeRiot(), "RGAPI-example" // a program's base would be nil
	transport, err := riotlimit.New(base, riotlimit.WithKey(key), riotlimit.WithAttemptTimeout(10*time.Second))
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: transport} // no Timeout

	var workers sync.WaitGroup
	for host, platform := range map[string]string{"europe": "EUW1", "americas": "NA1"} {
		ids := matchIDs(platform, 100)
		for range 20 {
			workers.Go(func() {
				for id := range ids {
					fetch(context.Background(), client, "https://"+host+".api.riotgames.com/lol/match/v5/matches/"+id)
				}
			})
		}
	}
	workers.Wait()
	fmt.Printf("%+v\n", base.Totals())
	// Output: {Requests:200 OverLimit:0}
}

// A bot holds its poller to a budget, and marks commands as urgent.
func Example_bot() {
	base, key := fakeRiot(), "RGAPI-example"
	client, err := riotlimit.Wrap(&http.Client{Transport: base}, riotlimit.WithKey(key), riotlimit.WithBudget("poller", 0.6))
	if err != nil {
		log.Fatal(err)
	}

	poll := func(puuids []string) { // a program would sleep after each round, and then repeat it
		ctx := riotlimit.InBudget(context.Background(), "poller")
		for _, puuid := range puuids {
			fetch(ctx, client, "https://europe.api.riotgames.com/lol/match/v5/matches/by-puuid/"+puuid+"/ids")
		}
	}
	command := func(guild, riotID string) {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		ctx = priority.With(riotlimit.ForTenant(ctx, guild), priority.High)
		fetch(ctx, client, "https://europe.api.riotgames.com/riot/account/v1/accounts/by-riot-id/"+riotID)
	}

	var bot sync.WaitGroup
	bot.Go(func() { poll([]string{"one", "two", "three"}) })
	bot.Go(func() { command("guild-7", "Someone/EUW") })
	bot.Wait()
	fmt.Printf("%+v\n", base.Totals())
	// Output: {Requests:4 OverLimit:0}
}

// A site's pages and its backfill are siblings, with one quota and one cache.
func Example_site() {
	base, key := fakeRiot(), "RGAPI-example"
	root, err := riotlimit.New(base, riotlimit.WithKey(key), riotlimit.WithCache(cache.Config{}), riotlimit.WithBudget("backfill", 0.5))
	if err != nil {
		log.Fatal(err)
	}
	pages, err := root.With(riotlimit.WithDefaultPriority(priority.High))
	if err != nil {
		log.Fatal(err)
	}
	backfill, err := root.With(riotlimit.WithDefaultBudget("backfill"), riotlimit.WithAttemptTimeout(10*time.Second))
	if err != nil {
		log.Fatal(err)
	}
	pageClient, backfillClient := &http.Client{Transport: pages, Timeout: 3 * time.Second}, &http.Client{Transport: backfill}

	// The backfill and ten viewers all want the same 20 matches.
	var site sync.WaitGroup
	want := func(client *http.Client) {
		for id := range matchIDs("EUW1", 20) {
			site.Go(func() {
				fetch(context.Background(), client, "https://europe.api.riotgames.com/lol/match/v5/matches/"+id)
			})
		}
	}
	want(backfillClient)
	for range 10 {
		want(pageClient)
	}
	site.Wait()
	fmt.Printf("%+v\n", base.Totals())
	// Output: {Requests:20 OverLimit:0}
}

func fakeRiot() *riottest.Gateway {
	fake, err := riottest.New(riottest.Config{Keys: map[string]string{"*": riottest.ProductionLimit}})
	if err != nil {
		log.Fatal(err)
	}
	return fake
}

func matchIDs(platform string, n int) <-chan string {
	ids := make(chan string, n)
	for i := range n {
		ids <- fmt.Sprint(platform, "_", i+1)
	}
	close(ids)
	return ids
}

// fetch prints any failure.
func fetch(ctx context.Context, client *http.Client, url string) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		log.Fatal(err)
	}
	resp, err := client.Do(req)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK {
		fmt.Println(resp.Status, err)
	}
}
