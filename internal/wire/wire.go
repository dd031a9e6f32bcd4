// Package wire reads the text of Riot's rate-limit headers. Nothing here trusts
// its input: a proxy or a broken gateway may send anything.
package wire

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Header names, in canonical form so that they can index an http.Header.
const (
	AppLimit    = "X-App-Rate-Limit"
	AppCount    = "X-App-Rate-Limit-Count"
	MethodLimit = "X-Method-Rate-Limit"
	MethodCount = "X-Method-Rate-Limit-Count"
	LimitType   = "X-Rate-Limit-Type"
	TraceID     = "X-Riot-Edge-Trace-Id"
	Token       = "X-Riot-Token"
)

const (
	// Riot's longest known window is an hour. One that is junk stalls its
	// bucket until it ends, so past a day we do not believe it.
	longestSpan = 24 * time.Hour
	// MostWindows bounds the cost of a request. Riot's own example has four.
	MostWindows = 16
)

// A Limit allows Most requests in each Span.
type Limit struct {
	Most int
	Span time.Duration
}

// String returns the limit as Riot writes it, such as "100:120".
func (l Limit) String() string { return fmt.Sprintf("%d:%d", l.Most, l.Span/time.Second) }

// Value returns the named header, with repeated lines joined. The name must be canonical.
func Value(h http.Header, name string) string { return strings.Join(h[name], ",") }

// ParseLimits reads a list such as "100:120,20:1" and returns it shortest span
// first. One bad pair spoils the list, since keeping the rest would drop a window.
func ParseLimits(list string) ([]Limit, error) {
	var limits []Limit
	for pair := range strings.SplitSeq(list, ",") {
		most, span, _ := cutPair(pair)
		limit := Limit{most, span}
		switch {
		case most == 0:
			return nil, fmt.Errorf(`want "requests:seconds" pairs such as "20:1,100:120", with 1 to %d requests and 1 to %d seconds`,
				math.MaxInt32, longestSpan/time.Second)
		case slices.Contains(limits, limit):
			continue
		case slices.ContainsFunc(limits, func(l Limit) bool { return l.Span == span }):
			return nil, fmt.Errorf("two limits for the window of %v", span)
		case len(limits) == MostWindows:
			return nil, fmt.Errorf("more than %d windows", MostWindows)
		}
		limits = append(limits, limit)
	}
	slices.SortFunc(limits, func(a, b Limit) int { return cmp.Compare(a.Span, b.Span) })
	return limits, nil
}

// Count returns what a list such as "3:1,41:120" says of one span: the highest
// count if it says several, and 0 if it says none.
func Count(list string, span time.Duration) int {
	highest := 0
	for list != "" {
		count, s, rest := cutPair(list)
		if s == span {
			highest = max(highest, count)
		}
		list = rest
	}
	return highest
}

// cutPair reads the first "n:seconds" of a list, and returns zeros if it is
// junk. It runs several times for each reply, so it makes a single pass.
func cutPair(list string) (n int, span time.Duration, rest string) {
	left, i := number(list, 0)
	if i < len(list) && list[i] == ':' {
		seconds, end := number(list, i+1)
		if (end == len(list) || list[end] == ',') && left > 0 && seconds > 0 && seconds <= int64(longestSpan/time.Second) {
			return int(left), time.Duration(seconds) * time.Second, list[min(end+1, len(list)):]
		}
	}
	_, rest, _ = strings.Cut(list, ",")
	return 0, 0, rest
}

// number reads the digits at i and the spaces around them. Past 31 bits it gives 0.
func number(text string, i int) (n int64, end int) {
	for i < len(text) && (text[i] == ' ' || text[i] == '\t') {
		i++
	}
	for ; i < len(text) && '0' <= text[i] && text[i] <= '9'; i++ {
		if n = n*10 + int64(text[i]-'0'); n > math.MaxInt32 {
			return 0, i
		}
	}
	for i < len(text) && (text[i] == ' ' || text[i] == '\t') {
		i++
	}
	return n, i
}

// Type returns the reply's limit type in lower case.
func Type(h http.Header) string { return strings.ToLower(strings.TrimSpace(h.Get(LimitType))) }

// RetryAfter returns the wait that a reply asks for, or 0 if it names none that
// makes sense. A date is measured from the reply's Date, or else from now.
func RetryAfter(h http.Header, now time.Time) time.Duration {
	text := strings.TrimSpace(h.Get("Retry-After"))
	if seconds, _ := strconv.ParseFloat(text, 64); seconds > 0 {
		return time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
	}
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		now = date
	}
	if until, err := http.ParseTime(text); err == nil && !now.IsZero() {
		return min(max(until.Sub(now), 0), math.MaxInt32*time.Second)
	}
	return 0
}
