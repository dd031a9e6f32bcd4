package call

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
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
func Idempotent(req *http.Request) bool { return slices.Contains(idempotent, req.Method) }

var idempotent = []string{"", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete}

// ReadAhead reads a body to its end and closes it, unless it fails or has more
// than limit bytes, in which case head has too. whole reads all of it again, any error included.
func ReadAhead(body io.ReadCloser, limit int) (head []byte, whole io.ReadCloser, err error) {
	head, err = io.ReadAll(io.LimitReader(body, int64(limit)+1))
	rest := io.Reader(body)
	if err != nil {
		rest = brokenReader{err} // not every body repeats its error
	} else if len(head) <= limit {
		_ = body.Close()
		return head, io.NopCloser(bytes.NewReader(head)), nil
	}
	return head, readCloser{io.MultiReader(bytes.NewReader(head), rest), body.Close}, err
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

type brokenReader struct{ err error }

func (r brokenReader) Read([]byte) (int, error) { return 0, r.err }

// Peek starts to read a reply's body, and closes done once it has 64 KiB or all of
// it; that frees its connection. finish returns what was read, and leaves the whole
// body to read again. If finish comes before done, it cuts the body off.
func Peek(resp *http.Response) (done <-chan struct{}, finish func() []byte) {
	var head []byte
	var whole io.ReadCloser
	body, read := resp.Body, make(chan struct{})
	go func() {
		defer close(read)
		head, whole, _ = ReadAhead(body, largestErrorBody) // whoever reads the body meets the error again
	}()
	return read, func() []byte {
		select {
		case <-read:
			resp.Body = whole
			return head
		default:
			_ = body.Close() // ends the read
			resp.Body = http.NoBody
			return nil
		}
	}
}
