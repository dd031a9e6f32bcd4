// Package headers gives Riot's rate-limit headers as values.
package headers

import (
	"net/http"
	"time"

	"github.com/riotlimit/riotlimit/internal/wire"
)

// A Window allows Limit requests in each Span.
type Window struct {
	Limit int
	Span  time.Duration
	// Count is how many requests Riot had counted, this one included, or 0 if it did not say.
	Count int
}

// Info is what one reply says about rate limits. A header that is absent or
// makes no sense leaves its field zero.
type Info struct {
	// App and Method hold the windows of the key and of the operation, shortest first.
	App, Method []Window
	RetryAfter  time.Duration
	// LimitType says which limit a 429 hit, in lower case: usually
	// "application", "method" or "service".
	LimitType string
	// TraceID identifies the request to Riot's support.
	TraceID string
}

// Parse reads the headers of any reply from Riot.
func Parse(h http.Header) Info {
	return Info{
		App:        windows(h, wire.AppLimit, wire.AppCount),
		Method:     windows(h, wire.MethodLimit, wire.MethodCount),
		RetryAfter: wire.RetryAfter(h, time.Time{}),
		LimitType:  wire.Type(h),
		TraceID:    h.Get(wire.TraceID),
	}
}

func windows(h http.Header, limitName, countName string) []Window {
	limits, err := wire.ParseLimits(wire.Value(h, limitName))
	if err != nil {
		return nil
	}
	counts := wire.Value(h, countName)
	all := make([]Window, len(limits))
	for i, l := range limits {
		all[i] = Window{Limit: l.Most, Span: l.Span, Count: wire.Count(counts, l.Span)}
	}
	return all
}
