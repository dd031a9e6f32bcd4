package cache

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/report"
)

var errAbandoned = errors.New("cache: the request was abandoned")

// A caller is one request that the cache may answer.
type caller struct {
	cache  *Cache
	req    *http.Request
	record *call.Call
	// keys are those whose replies it may have.
	keys []*apikey.Key
	// inUnit says that the first key to answer binds a unit of work.
	inUnit bool
}

func (c *caller) findKeys() error {
	s := c.cache.store
	choice, err := c.record.Choice(c.req, s.ring.Load(), s.carried)
	if err != nil {
		return err
	}
	c.keys, err = choice.Allowed()
	c.inUnit = c.record.Hints.Unit != nil && len(c.keys) > 1
	if !c.inUnit {
		return err
	}
	if key := c.record.Hints.Unit.KeyAmong(c.keys); key != nil {
		c.keys = []*apikey.Key{key}
	}
	return nil
}

// carriedKey returns the key in the request, whether or not a selector will replace it.
func (c *caller) carriedKey() *apikey.Key {
	choice, _ := c.record.Choice(c.req, nil, c.cache.store.carried) // only a ring can cause an error
	return choice.Prefer
}

// fetchID goes by what the request says of its key, since the ring may not be known yet.
func (c *caller) fetchID() fetchID {
	r := c.record
	id := fetchID{
		resource: r.Host + r.URL.EscapedPath() + "?" + call.QueryWithoutKey(r.URL),
		carried:  c.carriedKey(), game: r.Game(), pinned: r.Hints.HasKeyIndex, index: r.Hints.KeyIndex,
	}
	if r.Hints.Unit != nil {
		id.unitKey = r.Hints.Unit.Key()
	}
	return id
}

// takes reports whether the caller may have r. If so, its unit of work now has r's key.
func (c *caller) takes(r *reply) bool {
	i := slices.IndexFunc(c.keys, func(key *apikey.Key) bool { return key.ID == r.key.ID })
	if i < 0 || !r.readableBy(c.req) || len(c.keys) > 1 && c.keys[i].Benched() { // its IDs would be of no use
		return false
	}
	return !c.inUnit || c.record.Hints.Unit.Served(c.keys[i])
}

func (c *caller) answer(r *reply, result report.CacheResult) *http.Response {
	c.record.Key, c.record.Cached = r.key, true
	resp := r.response(c.req, result, c.cache.store.clock.Now())
	c.cache.report(c.record, result, resp)
	return resp
}

// A step is what a caller does after it has waited for a fetch.
type step int

const (
	returnIt step = iota
	askAgain      // the fetch's outcome does not hold for this caller
	goAlone       // the body is too large to share
)

func (c *caller) await(f *fetch) (*http.Response, step, error) {
	clock := c.cache.store.clock
	start, leads := clock.Now(), f.leader == c
	if leads {
		go f.run(c.cache, c.carriedKey())
	}
	left, err := c.wait(f)
	if leads && !left {
		resp, err := c.leadersOutcome(f, err)
		return resp, returnIt, err
	}
	if leads {
		c.cache.report(c.record, report.CacheMiss, nil)
	}
	if err != nil {
		return nil, returnIt, err
	}
	c.record.Queued += min(max(clock.Since(start), 0), f.record.Queued+f.record.Backoff)
	return c.joinersOutcome(f)
}

// wait returns once f has ended, or the caller has left it with an error. If the
// caller was the last, it returns that error when f has ended.
func (c *caller) wait(f *fetch) (left bool, err error) {
	timeUp, stop := call.After(c.cache.store.clock, c.record.Terms().WaitLeft)
	defer stop()
	for err == nil {
		select {
		case <-f.done:
			return false, nil
		case <-timeUp:
			// The layers below keep a lone caller's longest wait, and time in flight is no wait.
			if f.wasJoined(c.cache.store) && !f.record.InFlight() {
				err = c.refusal(report.PastMaxWait)
			}
		case <-c.req.Context().Done():
			err = call.Err(c.req)
		case <-call.Cancelled(c.req):
			err = call.Err(c.req)
		}
	}
	queued := !f.record.InFlight()
	left = f.leave(c, err)
	if !left {
		<-f.done
	}
	if queued && errors.Is(err, context.DeadlineExceeded) && f.wasJoined(c.cache.store) {
		err = call.WithCause(c.req.Context(), c.refusal(report.PastDeadline))
	}
	return left, err
}

func (c *caller) refusal(outcome report.Outcome) error {
	return &report.RefusedError{Outcome: outcome, Host: c.record.Host, Operation: c.record.Route.Operation, Limit: "wait of an identical request"}
}

// leadersOutcome is what the layers below would have given the leader without the
// cache. gaveUp is the error, if any, with which it has cancelled the fetch.
func (c *caller) leadersOutcome(f *fetch, gaveUp error) (*http.Response, error) {
	if f.panicked != nil {
		panic(f.panicked)
	}
	c.record.Adopt(f.record)
	var resp *http.Response
	if f.err == nil {
		resp = f.leadersResponse(c.req)
	}
	c.cache.report(c.record, report.CacheMiss, resp)
	if gaveUp != nil && errors.Is(f.err, context.Canceled) {
		return nil, gaveUp
	}
	return resp, f.err
}

func (c *caller) joinersOutcome(f *fetch) (*http.Response, step, error) {
	failed := f.err != nil || f.resp.StatusCode >= http.StatusTooManyRequests
	// A sibling may have other retries and timeouts.
	onOtherTerms := f.leader.cache != c.cache || event.IsRefusal(f.err) || errors.Is(f.err, errAbandoned)
	switch {
	case failed && onOtherTerms:
		return nil, askAgain, nil
	case f.err != nil:
		return nil, returnIt, f.err
	case f.reply == nil:
		return nil, goAlone, nil
	case c.findKeys() != nil || !c.takes(f.reply):
		return nil, askAgain, nil
	}
	return c.answer(f.reply, report.CacheMerged), returnIt, nil
}
