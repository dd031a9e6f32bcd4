package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// A Result is how a call ended.
type Result struct {
	At     time.Duration
	Status int
	Body   string
	Err    error
	Resp   *http.Response
}

// Request returns a GET with pairs of header names and values.
func Request(ctx context.Context, url string, header ...string) *http.Request {
	req := Must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil))
	req.Header = Reply(0, header...).Header
	return req
}

// Do makes a call, and reads its body.
func (r *Rig) Do(req *http.Request) Result {
	resp, err := (&http.Client{Transport: r.Transport}).Do(req)
	if err != nil {
		return Result{At: r.Now(), Err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return Result{r.Now(), resp.StatusCode, string(body), err, resp}
}

// Get is Do for a URL, with pairs of header names and values.
func (r *Rig) Get(url string, header ...string) Result {
	return r.Do(Request(r.T.Context(), url, header...))
}

// Begin starts a request, and returns once it can go no further for now.
func (r *Rig) Begin(req *http.Request) (end func() Result) {
	ended := make(chan Result, 1)
	go func() { ended <- r.Do(req) }()
	synctest.Wait()
	return sync.OnceValue(func() Result { return <-ended })
}

// Several begins n requests in order.
func (r *Rig) Several(n int, url string, header ...string) (end func() []Result) {
	var ends []func() Result
	for range n {
		ends = append(ends, r.Begin(Request(r.T.Context(), url, header...)))
	}
	return func() (all []Result) {
		for _, end := range ends {
			all = append(all, end())
		}
		return all
	}
}

// Batch starts n calls with a timeout, over the URLs in turn, and returns how they ended.
func (r *Rig) Batch(n int, timeout time.Duration, urls ...string) (all []Result) {
	var ends []func() Result
	for i := range n {
		ends = append(ends, r.Begin(Request(r.Timeout(timeout), urls[i%len(urls)])))
	}
	for _, end := range ends {
		all = append(all, end())
	}
	return all
}

// Spend makes n calls in a row.
func (r *Rig) Spend(n int, url string, header ...string) (last time.Duration) {
	r.T.Helper()
	for range n {
		last = r.OK(r.Get(url, header...))
	}
	return last
}

// Crawl keeps workers at a job for a time.
func (r *Rig) Crawl(workers int, length time.Duration, job func(ctx context.Context, n int64)) {
	ctx, cancel := context.WithCancel(r.T.Context())
	time.AfterFunc(length, cancel)
	var all sync.WaitGroup
	var serial atomic.Int64
	for range workers {
		all.Go(func() {
			for ctx.Err() == nil {
				job(ctx, serial.Add(1))
			}
		})
	}
	all.Wait()
}

// Work gives a list of n different matches to a pool of workers, who skip a call that
// fails. It returns how many were lost. A timeout of 0 is none.
func (r *Rig) Work(n, workers int, timeout time.Duration) (lost int) {
	var all sync.WaitGroup
	var taken, failed atomic.Int64
	client := &http.Client{Transport: r.Transport, Timeout: timeout}
	for range workers {
		all.Go(func() {
			for i := taken.Add(1); i <= int64(n); i = taken.Add(1) {
				resp, err := client.Get(fmt.Sprint(MatchURL, i))
				if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
					failed.Add(1)
				}
			}
		})
	}
	all.Wait()
	return int(failed.Load())
}

// Timeout returns a context that ends after d, or with the test.
func (r *Rig) Timeout(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.T.Context(), d)
	r.T.Cleanup(cancel)
	return ctx
}

// MatchesOf looks up an account, and returns the URL of its match list.
func (r *Rig) MatchesOf(ctx context.Context) string {
	var player struct{ PUUID string }
	if err := json.Unmarshal([]byte(r.Do(Request(ctx, AccountURL)).Body), &player); err != nil {
		r.T.Fatal(err)
	}
	return Europe + "/lol/match/v5/matches/by-puuid/" + player.PUUID + "/ids"
}
