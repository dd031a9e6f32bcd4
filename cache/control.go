package cache

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/riotlimit/riotlimit/internal/call"
)

// mergeable holds for a GET whose reply depends only on its URL and its key.
func mergeable(req *http.Request, record *call.Call) bool {
	if req.Method != http.MethodGet && req.Method != "" || call.HasBody(req) || record.IsBearer {
		return false
	}
	for name := range req.Header {
		if name = strings.ToLower(name); name == "range" || strings.HasPrefix(name, "if-") {
			return false
		}
	}
	return directives(req.Header)["no-store"] == ""
}

// writes holds for a request that may change what a GET of its URL returns.
func writes(req *http.Request) bool {
	return req.Method != "" && req.Method != http.MethodGet && req.Method != http.MethodHead && req.Method != http.MethodOptions
}

// reusable reports whether a reply holds for other callers. A 429 or a 5xx may be
// its own caller's bad luck, and so may a 401.
func reusable(resp *http.Response) bool {
	unlucky := resp.StatusCode >= http.StatusTooManyRequests || resp.StatusCode == http.StatusUnauthorized
	control := directives(resp.Header)
	return !unlucky && control["no-store"] == "" && control["no-cache"] == ""
}

// maxAge returns the age of the oldest reply that a request takes.
func maxAge(h http.Header) time.Duration {
	switch control := directives(h); {
	case control["no-cache"] != "" || strings.EqualFold(call.Header(h, "Pragma"), "no-cache"):
		return 0
	case control["max-age"] != "":
		seconds, _ := strconv.ParseUint(control["max-age"], 10, 31) // junk gives 0, and too large a number the largest
		return time.Duration(seconds) * time.Second
	}
	return call.Never
}

// directives reads every line of Cache-Control. A directive without a value gets "yes".
func directives(h http.Header) map[string]string {
	all := map[string]string{}
	for header, lines := range h {
		if strings.EqualFold(header, "Cache-Control") {
			for item := range strings.SplitSeq(strings.Join(lines, ","), ",") {
				name, value, _ := strings.Cut(item, "=")
				all[call.CleanName(name)] = cmp.Or(call.CleanName(value), "yes")
			}
		}
	}
	return all
}
