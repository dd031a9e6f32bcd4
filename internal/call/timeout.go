package call

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// attemptTimeout is the error of an attempt that took longer than its value.
type attemptTimeout time.Duration

func (t attemptTimeout) Error() string {
	return fmt.Sprintf("riotlimit: the attempt took more than %v", time.Duration(t))
}
func (attemptTimeout) Timeout() bool { return true }
func (attemptTimeout) Unwrap() error { return context.DeadlineExceeded }

// sendWithTimeout bounds an attempt and the reading of its body. That also frees the
// connection of a body that an SDK never closes.
func (n *Next) sendWithTimeout(req *http.Request, c *Call) (resp *http.Response, err error) {
	timeout := attemptTimeout(c.Settings.AttemptTimeout)
	ctx, cancel := context.WithCancelCause(req.Context())
	timer := n.clock.AfterFunc(c.Settings.AttemptTimeout, func() { cancel(timeout) })
	c.timeout = timer
	stop := func() {
		timer.Stop()
		cancel(nil)
	}
	defer func() {
		if resp == nil {
			stop()
		}
	}()
	if resp, err = send(n.base, req.WithContext(ctx)); err != nil {
		if errors.Is(context.Cause(ctx), timeout) {
			return nil, timeout
		}
		return nil, err
	}
	body := resp.Body
	resp.Body = readCloser{body, func() error {
		defer stop()
		return body.Close()
	}}
	return resp, nil
}
