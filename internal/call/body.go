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

func (c *Call) hasBody() bool { return c.Req.Body != nil && c.Req.Body != http.NoBody }

// Fail ends a request that will not be sent: it closes the body, as a
// RoundTripper must, and returns err.
func (c *Call) Fail(err error) error {
	if c.hasBody() && !c.bodySent {
		c.bodySent = true
		_ = c.Req.Body.Close()
	}
	return err
}

// BufferBody lets a body without GetBody be sent again, if it has at most 1 MiB.
func (c *Call) BufferBody() error {
	if !c.hasBody() || c.Req.GetBody != nil || c.Req.ContentLength > largestReplay {
		return nil
	}
	body := c.Req.Body
	head, err := io.ReadAll(io.LimitReader(body, largestReplay+1))
	if err != nil {
		return c.Fail(fmt.Errorf("riotlimit: reading the request body: %w", err))
	}
	if len(head) > largestReplay {
		c.Req.Body = rejoin(head, body)
		return nil
	}
	_ = body.Close()
	c.Req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(head)), nil }
	c.Req.Body, _ = c.Req.GetBody()
	return nil
}

// CanResend reports whether the body allows another attempt.
func (c *Call) CanResend() bool { return !c.hasBody() || c.Req.GetBody != nil }

// Rewind readies the body for another attempt. CanResend must hold.
func (c *Call) Rewind() error {
	if !c.hasBody() {
		return nil
	}
	body, err := c.Req.GetBody()
	if err != nil {
		return fmt.Errorf("riotlimit: replaying the request body: %w", err)
	}
	c.Req.Body, c.bodySent = body, false
	return nil
}

// Idempotent reports whether sending the request twice does no more than sending it once.
func (c *Call) Idempotent() bool {
	switch c.Req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

// Peek returns the start of a reply's body, and leaves the whole of it to read.
// A body that ends within 64 KiB is closed, which frees its connection. One that
// is still coming when giveUp fires or the request is cancelled is cut off.
func (c *Call) Peek(resp *http.Response, giveUp <-chan time.Time) (head []byte, gaveUp bool) {
	body, read := resp.Body, make(chan peeked, 1)
	go func() { read <- peek(body) }()
	select {
	case p := <-read:
		resp.Body = p.whole
		return p.head, false
	case <-giveUp:
		gaveUp = true
	case <-c.Done():
	}
	_ = body.Close() // ends the read
	resp.Body = http.NoBody
	return nil, gaveUp
}

type peeked struct {
	head  []byte
	whole io.ReadCloser
}

func peek(body io.ReadCloser) peeked {
	head, err := io.ReadAll(io.LimitReader(body, largestErrorBody))
	if err != nil || len(head) == largestErrorBody {
		return peeked{head, rejoin(head, body)}
	}
	_ = body.Close()
	return peeked{head, io.NopCloser(bytes.NewReader(head))}
}

func rejoin(head []byte, rest io.ReadCloser) io.ReadCloser {
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), rest), rest}
}
