package rig

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/riotlimit/riotlimit/riottest"
)

// A TransportFunc is an http.RoundTripper.
type TransportFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f TransportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A Base stands between the transport and the gateway.
type Base func(req *http.Request, gateway http.RoundTripper) (*http.Response, error)

// Reply builds a response from a status and pairs of header names and values.
func Reply(status int, header ...string) *http.Response {
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("body"))}
	for pair := range slices.Chunk(header, 2) {
		resp.Header.Add(pair[0], pair[1])
	}
	return resp
}

// Counted returns a 200 with an application limit and its count.
func Counted(limit, count string) *http.Response {
	return Reply(http.StatusOK, "X-App-Rate-Limit", limit, "X-App-Rate-Limit-Count", count)
}

// Replies is a base that answers with the given responses in turn, and then from the gateway.
func Replies(all ...*http.Response) Base {
	queue := make(chan *http.Response, len(all))
	for _, resp := range all {
		queue <- resp
	}
	return func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		select {
		case resp := <-queue:
			return resp, nil
		default:
			return gateway.RoundTrip(req)
		}
	}
}

// Broken is a base for which every URL that holds the given text gives a 500.
func Broken(text string) Base {
	return func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		resp, err := gateway.RoundTrip(req)
		if err == nil && resp.StatusCode == http.StatusOK && strings.Contains(req.URL.String(), text) {
			resp.StatusCode = http.StatusInternalServerError
		}
		return resp, err
	}
}

// TooMany returns a scripted 429.
func TooMany(operation, limitType, retryAfter string) riottest.Fault {
	return riottest.Fault{Operation: operation, Status: http.StatusTooManyRequests, LimitType: limitType, RetryAfter: retryAfter}
}
