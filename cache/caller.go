package cache

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/report"
)

// After this many flights have given a caller nothing, it sends its own request
// whatever its twins do. Otherwise a crowd would try a broken URL one at a time.
const mostFlights = 2

// A caller is one request that the cache may answer.
type caller struct {
	cache  *Cache
	req    *http.Request
	record *call.Call
	url    string
	// choice says which keys may serve it, and so whose replies it may have.
	choice apikey.Choice
	// unit, if not nil, is a unit of work that keeps to one of several keys.
	unit *apikey.Unit
	// maxAge is that of the oldest reply that it takes. With 0 it takes only its own.
	maxAge time.Duration

	// The store sets these.
	resource *resource
	group    *group
	own      *flight // nil until it has been sent

	awaited *flight // the last flight of a twin that it has waited on
}

// newCaller fails for an unknown budget, game or key index.
func (c *Cache) newCaller(req *http.Request, record *call.Call) (*caller, error) {
	ring, err := c.next.Preflight(record)
	if err != nil {
		return nil, err
	}
	choice, err := record.Choice(req, ring, c.store.carried)
	if err != nil {
		return nil, err
	}
	url := record.Host + req.URL.EscapedPath() + "?" + call.QueryWithoutKey(req.URL)
	asker := &caller{cache: c, req: req, record: record, url: url, choice: choice, maxAge: maxAge(req.Header)}
	keys, err := choice.Allowed()
	if unit := record.Hints.Unit; unit != nil && len(keys) > 1 {
		asker.unit, asker.choice.Prefer = unit, unit.KeyAmong(keys)
	}
	return asker, err
}

// get returns a reply that was kept, a twin's or the caller's own, whichever comes first.
func (c *caller) get() (*http.Response, report.CacheResult, error) {
	s := c.cache.store
	defer s.leave(c)
	for flights := 0; ; flights++ {
		r, f := s.find(c)
		switch {
		case r != nil && flights == 0:
			return c.answer(r, report.CacheHit)
		case r != nil:
			return c.answer(r, report.CacheMerged)
		case c.maxAge == 0 || flights == mostFlights:
			return c.outcome(c.fetch(nil))
		case !f.wasSent():
			resp, err := c.fetch(f)
			if twinWasFirst := err != nil && c.own == nil && f.wasSent(); !twinWasFirst {
				return c.outcome(resp, err)
			}
		}
		if err := c.await(f); err != nil {
			return c.outcome(nil, err)
		}
	}
}

// fetch hands the request to the layers below, where it queues on its own terms.
// If f is not nil, it comes back with an error once a twin has been sent as that flight.
func (c *caller) fetch(f *flight) (*http.Response, error) {
	s := c.cache.store
	c.record.Twins = call.Twins{Lead: func() bool { return s.lead(c, f) }}
	if f != nil {
		c.record.Twins.Exist, c.record.Twins.Sent = c.hasTwin(), f.sent.Done()
	}
	resp, err := c.cache.next.Send(c.req, c.record)
	c.record.Twins = call.Twins{}
	if err == nil && c.own != nil {
		c.pass(resp)
	}
	return resp, err
}

// pass gives the caller's own reply to its twins and the store, if it is of use to them.
// Otherwise the caller has the body as it comes.
func (c *caller) pass(resp *http.Response) {
	s := c.cache.store
	keep := resp.StatusCode == http.StatusOK && s.lifetimes[c.record.Route.Operation] > 0
	if !reusable(resp) || resp.ContentLength > int64(s.largestBody) || !keep && !c.hasTwin() {
		return
	}
	body, whole, err := call.ReadAhead(resp.Body, s.largestBody)
	resp.Body = whole
	if err != nil || len(body) > s.largestBody {
		return
	}
	if r := newReply(resp, body, cmp.Or(c.record.Key, c.choice.Prefer, apikey.None), s.clock.Now()); !r.isJunk() {
		s.land(c, r, keep)
	}
}

// await waits on a twin's flight. It keeps half of the caller's time for a request of its own.
func (c *caller) await(f *flight) error {
	s := c.cache.store
	c.awaited, c.record.HadTurn = f, true
	limit := min(s.worthWaiting(f), call.TimeLeft(c.req.Context(), s.clock)/2)
	_ = c.cache.next.Wait(c.req, c.record, f.ended.Done(), limit) // Err says whether the caller has left
	return call.Err(c.req)
}

// outcome is that of the caller's own request, unless that failed after a twin's reply had come.
func (c *caller) outcome(resp *http.Response, err error) (*http.Response, report.CacheResult, error) {
	if err != nil {
		if r := c.twinsReply(); r != nil {
			return c.answer(r, report.CacheMerged)
		}
	}
	return resp, report.CacheMiss, err
}

func (c *caller) hasTwin() bool { return c.group.callers.Load() > 1 }

// twinsReply returns the reply of the caller's group, if there is one that it may have.
func (c *caller) twinsReply() *reply {
	if c.group == nil || c.group.reply.Load() == nil || !c.takes(c.group.reply.Load()) {
		return nil
	}
	return c.group.reply.Load()
}

// takes reports whether the caller may have r. If so, its unit of work now has r's key.
func (c *caller) takes(r *reply) bool {
	keys, _ := c.choice.Keys() // an error leaves none
	i := slices.IndexFunc(keys, func(key *apikey.Key) bool { return key.ID == r.key.ID })
	if i < 0 || c.maxAge == 0 || !r.readableBy(c.req) || len(keys) > 1 && keys[i].Benched() { // a benched key's IDs are of no use
		return false
	}
	return c.unit == nil || c.unit.Served(keys[i])
}

func (c *caller) answer(r *reply, result report.CacheResult) (*http.Response, report.CacheResult, error) {
	c.record.Key, c.record.Cached = r.key, true
	return r.response(c.req, result, c.cache.store.clock.Now()), result, nil
}
