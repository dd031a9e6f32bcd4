// Package headers gives Riot's rate-limit headers as values. Nothing here trusts
// its input, since a proxy or a broken gateway may send anything.
package headers

import (
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// Riot's longest known window is an hour. One that is junk would stall its
	// bucket until it ends, so past a day we do not believe it.
	longestSpan = 24 * time.Hour
	// This bounds the cost of a request. Riot's own example has four windows.
	maxWindows = 16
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
	// Replayed says that a cache gave the reply, so that any counts in it are old.
	Replayed bool
}

// Parse reads the headers of any reply from Riot. A Retry-After that is a date
// counts from the reply's Date, or without one from the present.
func Parse(h http.Header) (info Info) {
	var appLimits, appCounts, methodLimits, methodCounts string
	for name, values := range h {
		switch value := strings.Join(values, ","); name {
		case "X-App-Rate-Limit":
			appLimits = value
		case "X-App-Rate-Limit-Count":
			appCounts = value
		case "X-Method-Rate-Limit":
			methodLimits = value
		case "X-Method-Rate-Limit-Count":
			methodCounts = value
		case "X-Rate-Limit-Type":
			info.LimitType = strings.ToLower(strings.TrimSpace(h.Get(name)))
		case "X-Riot-Edge-Trace-Id":
			info.TraceID = h.Get(name)
		case "Retry-After":
			info.RetryAfter = retryAfter(h)
		default:
			info.Replayed = info.Replayed || marksReplay(name, value)
		}
	}
	room := make([]Window, 4) // one allocation, since Riot's limits rarely have more than two windows each
	info.App, info.Method = windows(room[0:0:2], appLimits, appCounts), windows(room[2:2:4], methodLimits, methodCounts)
	return info
}

// marksReplay knows the standard Age and Cache-Status, and the likes of
// X-From-Cache, X-Cache and CF-Cache-Status. An Age of 0 may be on a fresh reply.
func marksReplay(name, value string) bool {
	if name != "Age" && (!strings.Contains(name, "ache") || name == "Cache-Control") {
		return false
	}
	value = strings.ToLower(strings.TrimSpace(value))
	switch {
	case name == "Age":
		seconds, _ := strconv.Atoi(value) // anything else is 0
		return seconds > 0
	case strings.HasSuffix(name, "From-Cache"):
		return value != "0" && value != "false"
	}
	return replayWord.MatchString(value)
}

var replayWord = regexp.MustCompile(`(^|[ ,;_])(hit|stale|collapsed)($|[ ,;])`)

// ParseLimits reads a list such as "100:120,20:1", and returns it shortest first.
// One bad pair spoils the list, since keeping the rest would drop a window.
func ParseLimits(list string) ([]Window, error) { return parseLimits(nil, list) }

// parseLimits fills all, which must be empty.
func parseLimits(all []Window, list string) ([]Window, error) {
	for more := true; more; {
		var w Window
		w.Limit, w.Span, list, more = cutPair(list)
		at := slices.IndexFunc(all, func(other Window) bool { return other.Span >= w.Span })
		switch {
		case w.Limit == 0:
			return nil, fmt.Errorf(`want "requests:seconds" pairs such as "20:1,100:120", with 1 to %d requests and 1 to %d seconds`,
				math.MaxInt32, longestSpan/time.Second)
		case at >= 0 && all[at] == w:
		case at >= 0 && all[at].Span == w.Span:
			return nil, fmt.Errorf("two limits for the window of %v", w.Span)
		case len(all) == maxWindows:
			return nil, fmt.Errorf("more than %d windows", maxWindows)
		case at >= 0:
			all = slices.Insert(all, at, w)
		default:
			all = append(all, w)
		}
	}
	return all, nil
}

// windows joins counts to limits by span, since their order varies.
func windows(room []Window, limits, counts string) []Window {
	if limits == "" {
		return nil
	}
	all, _ := parseLimits(room, limits) // an error leaves none
	for counts != "" {
		n, span, rest, _ := cutPair(counts)
		for i := range all {
			if all[i].Span == span {
				all[i].Count = max(all[i].Count, n)
			}
		}
		counts = rest
	}
	return all
}

// cutPair reads the first "n:seconds" of a list, and returns zeros if it is anything
// else. It runs for every window of every reply, so it makes a single pass.
func cutPair(list string) (n int, span time.Duration, rest string, more bool) {
	left, i := number(list, 0)
	if i < len(list) && list[i] == ':' {
		seconds, end := number(list, i+1)
		if (end == len(list) || list[end] == ',') && left > 0 && seconds > 0 && seconds <= int64(longestSpan/time.Second) {
			return int(left), time.Duration(seconds) * time.Second, list[min(end+1, len(list)):], end < len(list)
		}
	}
	_, rest, more = strings.Cut(list, ",")
	return 0, 0, rest, more
}

// number reads the digits at i and the spaces around them. Past 31 bits it gives 0.
func number(text string, i int) (n int64, end int) {
	for i < len(text) && (text[i] == ' ' || text[i] == '\t') {
		i++
	}
	for ; i < len(text) && '0' <= text[i] && text[i] <= '9'; i++ {
		n = n*10 + int64(text[i]-'0')
		if n > math.MaxInt32 {
			return 0, i
		}
	}
	for i < len(text) && (text[i] == ' ' || text[i] == '\t') {
		i++
	}
	return n, i
}

func retryAfter(h http.Header) time.Duration {
	const longest = math.MaxInt32 * time.Second // keeps sums from overflowing
	text := strings.TrimSpace(h.Get("Retry-After"))
	if seconds, _ := strconv.ParseFloat(text, 64); seconds > 0 {
		return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), longest)
}
