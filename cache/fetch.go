package cache

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
)

// A fetch is one request that several callers may wait for. It is a copy of its
// leader's, the first caller's, and runs on a goroutine of its own so that it can
// outlive that caller.
type fetch struct {
	id     fetchID
	leader *caller
	req    *http.Request
	record *call.Call
	ctx    *fetchContext
	cancel context.CancelCauseFunc

	// Guarded by the store's lock:
	callers            int
	joined, leaderLeft bool

	// done is closed, under the store's lock, once the outcome is set.
	done chan struct{}
	outcome
}

// A fetchID is equal for requests that would get the same reply.
type fetchID struct {
	resource, game string
	carried        *apikey.Key
	pinned         bool
	index          int
	unitKey        *apikey.Key
}

// An outcome is how a fetch ended.
type outcome struct {
	// resp and err are the leader's. reply is for the others, and is nil if the body could not be shared.
	resp  *http.Response
	err   error
	reply *reply
	// panicked is what a hook or the base panicked with, for the leader to do again.
	panicked any
}

// A fetchContext has the leader's values, and the deadline of the most patient caller.
type fetchContext struct {
	context.Context

	mu       sync.Mutex // guards deadline
	deadline time.Time  // zero for none
}

func (c *fetchContext) Deadline() (time.Time, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deadline, !c.deadline.IsZero()
}

func (c *fetchContext) extend(to context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if deadline, ok := to.Deadline(); !ok || !c.deadline.IsZero() && deadline.After(c.deadline) {
		c.deadline = deadline
	}
}

func newFetch(id fetchID, leader *caller) *fetch {
	f := &fetch{id: id, leader: leader, callers: 1, done: make(chan struct{}), ctx: &fetchContext{}}
	f.ctx.Context, f.cancel = context.WithCancelCause(context.WithoutCancel(leader.req.Context()))
	f.ctx.deadline, _ = leader.req.Context().Deadline()
	f.req, f.record = leader.record.Fork(f.ctx, leader.req)
	return f
}

func (f *fetch) joinLocked(c *caller) {
	f.callers++
	f.joined = true
	f.ctx.extend(c.req.Context())
	terms := c.record.Terms()
	terms.WantedIn = min(terms.WaitLeft, call.TimeLeft(c.req.Context(), c.cache.store.clock))
	f.record.Share(terms)
}

// leave takes c out of the fetch, unless that has ended, and reports whether it did.
// The last caller cancels the fetch instead, and must await its outcome.
func (f *fetch) leave(c *caller, cause error) bool {
	s := c.cache.store
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-f.done:
		return false
	default:
	}
	if f.callers == 1 {
		s.closeLocked(f)
		f.cancel(cause)
		return false
	}
	f.callers--
	f.leaderLeft = f.leaderLeft || c == f.leader
	return true
}

// wasJoined reports whether the fetch's terms are no longer just its leader's.
func (f *fetch) wasJoined(s *store) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return f.joined
}

func (f *fetch) run(c *Cache, carried *apikey.Key) {
	s, o := c.store, outcome{err: errAbandoned}
	defer func() {
		o.panicked = recover()
		f.finish(s, o)
	}()
	o.resp, o.err = c.next.Send(f.req, f.record)
	if f.record.Keys.Ring != nil {
		s.ring.Store(f.record.Keys.Ring)
	}
	if o.err != nil || o.resp.ContentLength > int64(s.largestBody) || !f.keepable(s, o.resp) && f.closeIfAlone(s) {
		return
	}
	body, whole, err := call.ReadAhead(o.resp.Body, s.largestBody)
	o.resp.Body = whole
	if err == nil && len(body) <= s.largestBody {
		o.reply = newReply(o.resp, body, cmp.Or(f.record.Key, carried), s.clock.Now())
	}
}

func (f *fetch) keepable(s *store, resp *http.Response) bool {
	return resp.StatusCode == http.StatusOK && s.lifetimes[f.record.Route.Operation] > 0
}

// closeIfAlone lets no more callers join, if nobody has. The leader can then have the body as it comes.
func (f *fetch) closeIfAlone(s *store) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !f.joined {
		s.closeLocked(f)
	}
	return !f.joined
}

func (f *fetch) finish(s *store, o outcome) {
	s.mu.Lock()
	s.closeLocked(f)
	if o.reply != nil && f.keepable(s, o.resp) {
		s.replies.Set(replyID{f.id.resource, o.reply.key.ID}, o.reply)
	}
	f.outcome = o
	close(f.done)
	streams, leaderLeft := o.resp != nil && o.reply == nil, f.leaderLeft
	s.mu.Unlock()

	if streams && leaderLeft {
		_ = o.resp.Body.Close()
	}
	if !streams || leaderLeft {
		f.cancel(nil)
	}
}

// leadersResponse ties a body that is still coming to the leader's context.
func (f *fetch) leadersResponse(req *http.Request) *http.Response {
	f.resp.Request = req
	if f.reply == nil {
		ctx := req.Context()
		stop := context.AfterFunc(ctx, func() { f.cancel(context.Cause(ctx)) })
		f.resp.Body = streamedBody{f.resp.Body, func() {
			stop()
			f.cancel(nil)
		}}
	}
	return f.resp
}

type streamedBody struct {
	io.ReadCloser
	end func()
}

func (b streamedBody) Close() error {
	defer b.end()
	return b.ReadCloser.Close()
}
