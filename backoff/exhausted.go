package backoff

import (
	"hash/maphash"
	"net/http"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// An SDK repeats a request after Retry-After or a few seconds of back-off.
	repeatWithin = 30 * time.Second
	// More than the requests that a program has in progress at once.
	mostExhausted = 4096
)

// exhausted remembers the requests that have just used up their retries. When
// one comes again, an SDK is retrying it; retrying each of those would multiply
// the SDK's attempts by ours.
type exhausted struct {
	seed  maphash.Seed
	until *lru.Cache[uint64, time.Time]
	inUse atomic.Bool // spares a healthy program the hashing
}

func (e *exhausted) init() (err error) {
	e.seed = maphash.MakeSeed()
	e.until, err = lru.New[uint64, time.Time](mostExhausted)
	return err
}

func (e *exhausted) id(req *http.Request) uint64 {
	return maphash.Comparable(e.seed, [...]string{req.Method, req.URL.Host, req.URL.Path, req.URL.RawQuery})
}

func (e *exhausted) add(req *http.Request, mayRepeatAt time.Time) {
	e.until.Add(e.id(req), mayRepeatAt.Add(repeatWithin))
	e.inUse.Store(true)
}

// take forgets req, and reports whether it is a repeat.
func (e *exhausted) take(req *http.Request, now func() time.Time) bool {
	if !e.inUse.Load() {
		return false
	}
	id := e.id(req)
	until, known := e.until.Peek(id)
	if known {
		e.until.Remove(id)
	}
	return known && now().Before(until)
}
