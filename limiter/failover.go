package limiter

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/report"
)

const (
	// A valid key gets a stray 401 now and then, so one or two prove nothing.
	strikesToBench = 3
	// Without another key to compare it with, a 403 may as well be the path's fault.
	doubtsToBench = 10
)

// A keyVerdict is what a reply says of the key that was sent.
type keyVerdict int

const (
	keyUntested keyVerdict = iota // as with a 429 or a 5xx
	keyWorked
	keyRejected
	// keyDoubted is a reply that blames either the key or the request. Only
	// another key's success with the same request shows which.
	keyDoubted
	// keyCannotRead says that the path has an ID from another application.
	keyCannotRead
)

// A failover follows one request from key to key, and benches keys that Riot rejects.
type failover struct {
	selector *Selector
	call     *call.Call
	// home, if not nil, is the key of the request's unit of work or of its ID.
	home     *apikey.Key
	failures []keyFailure
	// returns is how often the request has gone back to a key. That ends once it
	// has been often enough to bench one.
	returns int
}

type keyFailure struct {
	key     *apikey.Key
	verdict keyVerdict
}

// again reports whether to send the request once more, and if so sets the keys for that.
func (f *failover) again(req *http.Request, resp *http.Response) bool {
	c := f.call
	if c.Key == nil || c.Key == apikey.Bearer || c.Key == apikey.None {
		return false
	}
	keys, _ := c.Keys.Allowed() // an error leaves none
	verdict := f.judge(req, resp, len(keys) > 1)
	switch verdict {
	case keyUntested:
		return false
	case keyWorked:
		f.learnFromSuccess(resp)
		return len(keys) > 1 && f.returnToUnitsKey()
	case keyRejected:
		f.strike(c.Key, strikesToBench, resp)
	case keyDoubted:
		if len(keys) == 1 && !c.Keys.Pinned {
			f.strike(c.Key, doubtsToBench, resp)
		}
	}
	if c.Keys.Ring == nil || !call.Idempotent(req) || !call.CanResend(req) || f.returns >= strikesToBench {
		return false
	}
	if verdict == keyRejected && c.Key == f.home && !f.home.Benched() && slices.Contains(keys, f.home) {
		return f.returnTo(f.home) // another key would give other IDs
	}
	f.failures = append(f.failures, keyFailure{c.Key, verdict})
	return f.moveOn(keys)
}

func (f *failover) moveOn(keys []*apikey.Key) bool {
	c := f.call
	untried := slices.IndexFunc(keys, func(key *apikey.Key) bool {
		return !key.Benched() && !slices.ContainsFunc(f.failures, func(failure keyFailure) bool { return failure.key == key })
	})
	if untried < 0 {
		// If the others cannot read the ID, it belongs to a key that had a stray 401.
		stray := f.failed(keyRejected)
		return f.failed(keyCannotRead) != nil && stray != nil && !stray.Benched() && f.returnTo(stray)
	}
	// The first move is to whichever key is free. Later ones name a key, so that
	// requests do not each need a queue for their own list of keys.
	c.Keys.Prefer, c.Keys.Avoid, c.Unit = nil, c.Key, nil
	if len(f.failures) > 1 {
		c.Keys.Prefer, c.Keys.Avoid = keys[untried], nil
	}
	return true
}

// failed returns the first key that had the given verdict, or nil.
func (f *failover) failed(verdict keyVerdict) *apikey.Key {
	for _, failure := range f.failures {
		if failure.verdict == verdict {
			return failure.key
		}
	}
	return nil
}

func (f *failover) returnTo(key *apikey.Key) bool {
	f.returns++
	f.call.Keys.Prefer, f.call.Keys.Avoid = key, nil
	return true
}

// learnFromSuccess credits the key that worked, and blames those that failed the same request.
func (f *failover) learnFromSuccess(resp *http.Response) {
	c := f.call
	if c.Key.Accepted() {
		f.announce(c.Key, true, resp)
	}
	for _, failure := range f.failures {
		if failure.verdict == keyDoubted && failure.key != c.Key {
			f.strike(failure.key, strikesToBench, resp)
		}
	}
	if f.failed(keyCannotRead) != nil {
		f.selector.ring.setOwner(c.Route.PlayerID, c.Key)
	}
}

// returnToUnitsKey reports whether to send again after a success. That is so if the
// unit's own key failed but is not benched, since this reply holds another key's IDs.
func (f *failover) returnToUnitsKey() bool {
	unit := f.call.Hints.Unit
	if unit == nil || unit.Served(f.call.Key) || len(f.failures) == 0 || f.failed(keyCannotRead) != nil {
		return false
	}
	f.home, f.failures = unit.Key(), nil
	return f.returnTo(f.home)
}

func (f *failover) strike(key *apikey.Key, toBench int, resp *http.Response) {
	if key.Rejected(f.selector.clock.Now(), toBench) {
		f.announce(key, false, resp)
	}
}

func (f *failover) announce(key *apikey.Key, recovered bool, resp *http.Response) {
	if ring := f.call.Keys.Ring; ring != nil {
		ring.Notify()
	}
	e := report.Bench{Request: event.Request(f.call), Recovered: recovered}
	e.Key = key.Label
	event.Fire(f.selector.hooks.Bench, e, resp)
}

// judge reads a 400's body only if that could lead to another key.
func (f *failover) judge(req *http.Request, resp *http.Response, inPool bool) keyVerdict {
	switch status := resp.StatusCode; {
	case status < http.StatusBadRequest, status == http.StatusNotFound: // Riot took the key and read the ID
		return keyWorked
	case status == http.StatusUnauthorized && f.call.Route.NeedsBearer(): // it is the token that is missing
		return keyUntested
	case status == http.StatusUnauthorized:
		return keyRejected
	case status == http.StatusForbidden && counted(resp):
		return keyWorked
	case status == http.StatusForbidden:
		return keyDoubted
	case status != http.StatusBadRequest:
		return keyUntested
	}
	if inPool {
		text, readable := errorText(resp.Header, f.selector.peek(req, f.call, resp))
		switch {
		case strings.Contains(text, "exception decrypting"), !readable && f.call.Route.PlayerID != "":
			return keyCannotRead
		case strings.Contains(text, "apikey"), strings.Contains(text, "api key"):
			return keyDoubted
		}
	}
	if !counted(resp) {
		return keyDoubted
	}
	return keyUntested
}

// counted reports whether the gateway counted a request, which it does whenever it takes the key.
func counted(resp *http.Response) bool { return headers.Parse(resp.Header).App != nil }

// errorText returns the start of a body in lower case, unless it is in an encoding other than gzip.
func errorText(h http.Header, body []byte) (text string, readable bool) {
	const enough = 4 << 10
	switch strings.ToLower(cmp.Or(h.Get("Content-Encoding"), "identity")) {
	case "identity":
	case "gzip":
		unzipped, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return "", false
		}
		body, _ = io.ReadAll(io.LimitReader(unzipped, enough)) // what came before an error will do
	default:
		return "", false
	}
	return strings.ToLower(string(body)), true
}
