package call

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	largestReplay = 1 << 20
	// Riot's error bodies have about 100 bytes, and a proxy's error page a few thousand.
	largestErrorBody = 64 << 10
)

// HasBody reports whether req has a body to send.
func HasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// Fail ends a request that will not be sent: it closes the body, as a
// RoundTripper must, and returns err.
func Fail(req *http.Request, err error) error {
	if HasBody(req) {
		_ = req.Body.Close()
	}
	return err
}

// Replayable returns req, or a copy whose body can be sent again if it had no
// GetBody and at most 1 MiB. On failure it closes the body.
func Replayable(req *http.Request) (*http.Request, error) {
	if CanResend(req) || req.ContentLength > largestReplay {
		return req, nil
	}
	head, whole, err := ReadAhead(req.Body, largestReplay)
	if err != nil {
		return nil, Fail(req, fmt.Errorf("riotlimit: reading the request body: %w", err))
	}
	req = req.WithContext(req.Context())
	req.Body = whole
	if len(head) <= largestReplay {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(head)), nil }
	}
	return req, nil
}

// CanResend reports whether the body allows another attempt.
func CanResend(req *http.Request) bool { return !HasBody(req) || req.GetBody != nil }

// Rewind returns the request for another attempt. CanResend must hold.
func Rewind(req *http.Request) (*http.Request, error) {
	if !HasBody(req) {
		return req, nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil, fmt.Errorf("riotlimit: replaying the request body: %w", err)
	}
	req = req.WithContext(req.Context())
	req.Body = body
	return req, nil
}

// Idempotent reports whether sending req twice does no more than sending it once.
func Idempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

// ReadAhead reads a body to its end and closes it, unless it fails or has more
// than limit bytes, in which case head has too. whole reads all of it again.
func ReadAhead(body io.ReadCloser, limit int) (head []byte, whole io.ReadCloser, err error) {
	head, err = io.ReadAll(io.LimitReader(body, int64(limit)+1))
	if err == nil && len(head) <= limit {
		_ = body.Close()
		return head, io.NopCloser(bytes.NewReader(head)), nil
	}
	return head, struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), body), body}, err
}

// Peek returns the start of a reply's body, and leaves the whole of it to read.
// A body that ends within 64 KiB is closed, which frees its connection. One that
// is still coming when giveUp fires or the request is cancelled is cut off.
func Peek(req *http.Request, resp *http.Response, giveUp <-chan time.Time) (head []byte, gaveUp bool) {
	type peeked struct {
		head  []byte
		whole io.ReadCloser
	}
	body, read := resp.Body, make(chan peeked, 1)
	go func() {
		head, whole, _ := ReadAhead(body, largestErrorBody) // whoever reads the body meets the error again
		read <- peeked{head, whole}
	}()
	select {
	case p := <-read:
		resp.Body = p.whole
		return p.head, false
	case <-giveUp:
		gaveUp = true
	case <-req.Context().Done():
	case <-Cancelled(req):
	}
	_ = body.Close() // ends the read
	resp.Body = http.NoBody
	return nil, gaveUp
}
