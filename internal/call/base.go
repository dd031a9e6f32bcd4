package call

import (
	"net/http"
	"time"
)

// A defaultBase is two clones of http.DefaultTransport. Riot answers promptly or
// not at all, so its response headers get 30 s. Other hosts, a proxy that queues
// requests, and attempts with a timeout of their own may take longer.
type defaultBase struct{ prompt, patient *http.Transport }

// NewDefaultBase returns what a nil base stands for.
func NewDefaultBase() http.RoundTripper {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok { // a program has put its own in place
		return http.DefaultTransport
	}
	patient := standard.Clone()
	// The standard pool keeps 2 connections to a host, so every further worker
	// of a crawl would dial anew for each request.
	patient.MaxIdleConns, patient.MaxIdleConnsPerHost = 0, 1024
	// All requests to a host share one HTTP/2 connection, which may die silently.
	if patient.HTTP2 == nil {
		patient.HTTP2 = &http.HTTP2Config{}
	}
	patient.HTTP2.SendPingTimeout, patient.HTTP2.PingTimeout = 10*time.Second, 5*time.Second

	prompt := patient.Clone()
	prompt.ResponseHeaderTimeout = 30 * time.Second
	return defaultBase{prompt, patient}
}

func (b defaultBase) RoundTrip(req *http.Request) (*http.Response, error) {
	c := from(req.Context())
	if c != nil && c.InFlight() && c.Host != "" && !c.queuesAtProxy() && c.Settings.AttemptTimeout == 0 {
		return b.prompt.RoundTrip(req)
	}
	return b.patient.RoundTrip(req)
}

func (b defaultBase) CloseIdleConnections() {
	b.prompt.CloseIdleConnections()
	b.patient.CloseIdleConnections()
}
