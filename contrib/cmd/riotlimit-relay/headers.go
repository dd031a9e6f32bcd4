package main

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

// passedOn lists the headers that go past the proxy. Any other may do harm: HTTP/2
// cannot carry Upgrade, Riot's edge refuses CF-Connecting-IP, and Cookie, Referer
// or X-Forwarded-Uri may hold a secret.
var passedOn = []string{
	// For Riot.
	"Accept-Encoding", "Authorization", "Content-Encoding", "Content-Type", "User-Agent",
	// For the cache, and for any cache at Riot.
	"Cache-Control", "Pragma", "Range", "If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since",
	// For the library, which removes them.
	tokenHeader, budgetHeader, "X-Max-Wait", "X-Priority", "X-Rate-Tenant", "X-Riot-Token-Index",
}

const budgetHeader = "X-Rate-Budget"

// trimHeaders leaves in a request's header only what the library and Riot need.
func trimHeaders(header http.Header) {
	maps.DeleteFunc(header, func(name string, _ []string) bool { return !slices.Contains(passedOn, name) })
	if strings.EqualFold(header.Get(budgetHeader), noBudget) {
		header.Del(budgetHeader)
	}
}
