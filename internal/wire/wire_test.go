package wire

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParseLimits(t *testing.T) {
	for list, want := range map[string]string{
		"100:120,20:1": "[20:1 100:120]", "20 : 1 ,\t100:120": "[20:1 100:120]", "20:1,20:1": "[20:1]", "1200000:3600": "[1200000:3600]",
		"": "[]", "20": "[]", "0:1": "[]", "-1:1": "[]", "1:0": "[]", "1:86401": "[]", "2147483648:1": "[]", "1:1,2:1": "[]", "1:1,x": "[]", "1:1:1": "[]",
	} {
		if got, err := ParseLimits(list); fmt.Sprint(got) != want || (err == nil) != (want != "[]") {
			t.Errorf("ParseLimits(%q) = %v, %v; want %s", list, got, err, want)
		}
	}
}

func TestCount(t *testing.T) {
	for list, want := range map[string]int{"3:1,41:120": 41, "junk,41:120": 41, "5:120,7:120,6:120": 7, "3:1": 0, "-4:120": 0, "": 0} {
		if got := Count(list, 120*time.Second); got != want {
			t.Errorf("Count(%q) = %d, want %d", list, got, want)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	for _, tc := range []struct {
		text, date string
		want       time.Duration
	}{
		{" 7 ", "", 7 * time.Second}, {"1.5", "", 1500 * time.Millisecond},
		{"0", "", 0}, {"-3", "", 0}, {"soon", "", 0}, {"NaN", "", 0},
		{"99999999999999999999", "", (1<<31 - 1) * time.Second},
		{"Sat, 02 Jan 2027 00:00:09 GMT", "", 9 * time.Second},
		{"Sat, 02 Jan 2027 00:00:09 GMT", "Sat, 02 Jan 2027 00:00:05 GMT", 4 * time.Second},
		{"Fri, 01 Jan 2027 00:00:09 GMT", "", 0},
	} {
		if got := RetryAfter(http.Header{"Retry-After": {tc.text}, "Date": {tc.date}}, now); got != tc.want {
			t.Errorf("RetryAfter(%q) = %v, want %v", tc.text, got, tc.want)
		}
	}
}

func FuzzHeaders(f *testing.F) {
	for _, seed := range []string{"20:1,100:120", "1:1,1:1", "9999999999:1,", "1e9", "Sat, 02 Jan 9999 00:00:09 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if wait := RetryAfter(http.Header{"Retry-After": {text}}, time.Unix(1, 0)); wait < 0 {
			t.Errorf("a wait of %v", wait)
		}
		limits, err := ParseLimits(text)
		if err != nil {
			return
		}
		var pairs []string
		for _, l := range limits {
			if l.Most < 1 || l.Span < time.Second || l.Span > longestSpan || Count(text, l.Span) != l.Most {
				t.Errorf("%q gives the limit %v, and the count %d", text, l, Count(text, l.Span))
			}
			pairs = append(pairs, l.String())
		}
		if again, _ := ParseLimits(strings.Join(pairs, ",")); !slices.Equal(again, limits) {
			t.Errorf("%v reads back as %v", limits, again)
		}
	})
}
