package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
)

const (
	workers    = 16
	visitEvery = 700 * time.Millisecond
)

type crawler struct {
	client    *http.Client
	host, key string
	meter     *meter

	seen  sync.Map
	paths chan string
}

// run crawls from the account at the given path until ctx ends.
func (c *crawler) run(ctx context.Context, accountPath string) error {
	var account struct{ PUUID string }
	body, err := c.get(ctx, priority.Normal, accountPath)
	if err == nil {
		err = json.Unmarshal(body, &account)
	}
	if err != nil {
		return fmt.Errorf("looking up the first player: %w", err)
	}
	c.paths = make(chan string, 10_000)
	c.add(matchListPath(account.PUUID))

	var all sync.WaitGroup
	defer all.Wait()
	for range workers {
		all.Go(func() { c.work(ctx) })
	}
	visitors := time.NewTicker(visitEvery)
	defer visitors.Stop()
	for {
		select {
		case <-visitors.C:
			all.Go(func() { c.showPage(ctx, account.PUUID) })
		case <-ctx.Done():
			return nil
		}
	}
}

// showPage fetches a player's latest matches, for a visitor who is waiting.
func (c *crawler) showPage(ctx context.Context, puuid string) {
	var ids []string
	body, err := c.get(ctx, priority.High, matchListPath(puuid)+"?count=5")
	if err != nil || json.Unmarshal(body, &ids) != nil {
		return
	}
	var all sync.WaitGroup
	for _, id := range ids {
		all.Go(func() { _, _ = c.get(ctx, priority.High, matchPath(id)) })
	}
	all.Wait()
}

func matchPath(id string) string        { return "/lol/match/v5/matches/" + id }
func matchListPath(puuid string) string { return "/lol/match/v5/matches/by-puuid/" + puuid + "/ids" }

func (c *crawler) work(ctx context.Context) {
	for {
		select {
		case path := <-c.paths:
			c.visit(ctx, path)
		case <-ctx.Done():
			return
		}
	}
}

// visit fetches a match list or a match, and queues what it leads to.
func (c *crawler) visit(ctx context.Context, path string) {
	body, err := c.get(ctx, priority.Normal, path)
	if denied := (*report.RateLimitError)(nil); errors.As(err, &denied) {
		c.seen.Delete(path)
		c.add(path)
	}
	if err != nil {
		return
	}
	var ids []string
	var match struct {
		Metadata struct{ Participants []string }
	}
	if json.Unmarshal(body, &ids) == nil {
		for _, id := range ids {
			c.add(matchPath(id))
		}
	} else if json.Unmarshal(body, &match) == nil {
		for _, puuid := range match.Metadata.Participants {
			c.add(matchListPath(puuid))
		}
	}
}

func (c *crawler) add(path string) {
	if _, again := c.seen.LoadOrStore(path, true); !again {
		select {
		case c.paths <- path:
		default: // there is enough to do
		}
	}
}

func (c *crawler) get(ctx context.Context, level priority.Level, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(priority.With(ctx, level), http.MethodGet, c.host+path, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("X-Riot-Token", c.key)
	resp, err := c.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if err := report.CheckRateLimit(resp); err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the API answered %s", resp.Status)
	}
	c.meter.answered(level, report.StatsOf(resp))
	return io.ReadAll(resp.Body)
}
