package headers_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit/headers"
)

func text(windows []headers.Window) string {
	var pairs []string
	for _, w := range windows {
		pairs = append(pairs, fmt.Sprintf("%d:%d", w.Limit, w.Span/time.Second))
	}
	return strings.Join(pairs, ",")
}

func TestParseLimits(t *testing.T) {
	for list, want := range map[string]string{
		"100:120,20:1": "20:1,100:120", "20 : 1 ,\t100:120": "20:1,100:120", "20:1,20:1": "20:1", "1200000:3600": "1200000:3600",
		"": "", "20": "", "0:1": "", "-1:1": "", "1:0": "", "1:86401": "", "2147483648:1": "", "1:1,2:1": "", "1:1,x": "", "1:1:1": "", "1:1,": "",
	} {
		if got, err := headers.ParseLimits(list); text(got) != want || (err == nil) != (want != "") {
			t.Errorf("ParseLimits(%q) = %v, %v; want %s", list, got, err, want)
		}
	}
}

func TestCount(t *testing.T) {
	for list, want := range map[string]int{"3:1,41:120": 41, "junk,41:120": 41, "5:120,7:120,6:120": 7, "3:1": 0, "-4:120": 0, "": 0} {
		if got := headers.Parse(http.Header{"X-App-Rate-Limit": {"100:120"}, "X-App-Rate-Limit-Count": {list}}).App[0].Count; got != want {
			t.Errorf("the count in %q is %d, want %d", list, got, want)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for text, want := range map[string]time.Duration{
		" 7 ": 7 * time.Second, "1.5": 1500 * time.Millisecond, "0": 0, "-3": 0, "soon": 0, "NaN": 0,
		"99999999999999999999":          (1<<31 - 1) * time.Second,
		"Sat, 02 Jan 2027 00:00:09 GMT": 4 * time.Second, "Fri, 01 Jan 2027 00:00:09 GMT": 0,
	} {
		if got := headers.Parse(http.Header{"Retry-After": {text}, "Date": {"Sat, 02 Jan 2027 00:00:05 GMT"}}).RetryAfter; got != want {
			t.Errorf("Retry-After %q is %v, want %v", text, got, want)
		}
	}
}

func TestReplayed(t *testing.T) {
	for line, want := range map[string]bool{
		"Age: 3": true, "X-From-Cache: 1": true, "X-Cache: HIT": true, "Cf-Cache-Status: STALE": true, "Cache-Status: a; fwd=miss; collapsed": true,
		"Age: 0": false, "X-From-Cache: false": false, "X-Cache: MISS": false, "Cf-Cache-Status: DYNAMIC": false, "Cache-Control: stale-if-error=5": false,
		"X-Cache-Hits: 0": false, "X-Cache-Key: /by-riot-id/white/EUW": false, `Cache-Status: a; fwd=miss; key="/white"`: false,
	} {
		name, value, _ := strings.Cut(line, ": ")
		if got := headers.Parse(http.Header{name: {value}}).Replayed; got != want {
			t.Errorf("%s: Replayed is %v", line, got)
		}
	}
}

func FuzzHeaders(f *testing.F) {
	for _, seed := range []string{"20:1,100:120", "1:1,1:1", "9999999999:1,", "1e9", "Sat, 02 Jan 9999 00:00:09 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		info := headers.Parse(http.Header{"Retry-After": {value}, "X-App-Rate-Limit": {value}, "X-App-Rate-Limit-Count": {value}})
		if info.RetryAfter < 0 {
			t.Errorf("a wait of %v", info.RetryAfter)
		}
		for i, w := range info.App {
			if w.Limit < 1 || w.Span < time.Second || w.Span > 24*time.Hour || w.Count != w.Limit {
				t.Errorf("%q gives %+v", value, w)
			}
			info.App[i].Count = 0
		}
		if again, _ := headers.ParseLimits(text(info.App)); !slices.Equal(again, info.App) {
			t.Errorf("%v reads back as %v", info.App, again)
		}
	})
}
