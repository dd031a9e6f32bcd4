package call

import (
	"net/http"
	"time"
)

// A defaultBase is two clones of http.DefaultTransport. Riot answers promptly or
// not at all, so its response headers get 30 s. Other hosts, a proxy that queues
// requests, and attempts with a timeout of their own may take longer.
type defaultBase struct{ bounded, unbounded *http.Transport }

// NewDefaultBase returns what a nil base stands for.
func NewDefaultBase() http.RoundTripper {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok { // a program has put its own in place
		return http.DefaultTransport
	}
	unbounded := standard.Clone()
	// The standard pool keeps 2 connections to a host, so every further worker
	// of a crawl would dial anew for each request.
	unbounded.MaxIdleConns, unbounded.MaxIdleConnsPerHost = 0, 1024
	// All requests to a host share one HTTP/2 connection, which may die silently.
	if unbounded.HTTP2 == nil {
		unbounded.HTTP2 = &http.HTTP2Config{}
	}
	unbounded.HTTP2.SendPingTimeout, unbounded.HTTP2.PingTimeout = 10*time.Second, 5*time.Second

	bounded := unbounded.Clone()
	bounded.ResponseHeaderTimeout = 30 * time.Second
	return defaultBase{bounded, unbounded}
}

func (b defaultBase) RoundTrip(req *http.Request) (*http.Response, error) {
	c := from(req.Context())
	if c != nil && c.inFlight.Load() && c.Host != "" && !c.queuesAtProxy() && c.Settings.AttemptTimeout == 0 {
		return b.bounded.RoundTrip(req)
	}
	return b.unbounded.RoundTrip(req)
}

func (b defaultBase) CloseIdleConnections() {
	b.bounded.CloseIdleConnections()
	b.unbounded.CloseIdleConnections()
}
