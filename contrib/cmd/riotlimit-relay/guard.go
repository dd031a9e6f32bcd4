package main

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Whoever reaches the relay spends the key, and any web page can make a browser reach it.

// portal is the Origin in the sample request on Riot's developer portal, which programs copy.
const portal = "developer.riotgames.com"

// crossSite reports whether a browser sent req on behalf of another origin.
// http.CrossOriginProtection would let every GET through.
func crossSite(req *http.Request) bool {
	if site := req.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	if req.Header.Get(tokenHeader) != "" {
		return false // a page may add this header only after a preflight request, which is refused below
	}
	// Browsers send Sec-Fetch-Site only to loopback and over HTTPS.
	for _, name := range []string{"Origin", "Referer"} {
		if from := req.Header.Get(name); from != "" {
			u, err := url.Parse(from)
			return err != nil || !strings.EqualFold(u.Host, req.Host) && u.Host != portal
		}
	}
	return false
}

// namesLoopback is false for a page that has pointed its own name at 127.0.0.1.
func namesLoopback(hostHeader string) bool {
	name := (&url.URL{Host: hostHeader}).Hostname()
	if strings.EqualFold(strings.TrimSuffix(name, "."), "localhost") {
		return true
	}
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback()
}
