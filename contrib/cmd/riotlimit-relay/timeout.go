package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/backoff"
)

// defaultUpstreamTimeout applies without UPSTREAM_TIMEOUT. It is as long as RiftRelay's.
const defaultUpstreamTimeout = 15 * time.Second

// defaultTimeoutOptions end a request at its first attempt that times out. With
// retries, a client would wait for over a minute to learn that Riot is silent.
func defaultTimeoutOptions() []riotlimit.Option {
	return []riotlimit.Option{
		riotlimit.WithAttemptTimeout(defaultUpstreamTimeout),
		riotlimit.WithRetryPolicy(retryUnlessTimedOut),
	}
}

func retryUnlessTimedOut(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if timedOut(err) {
		return false, nil
	}
	return backoff.RetryTransient(ctx, resp, err)
}

// timedOut also knows net/http's own timeouts, not all of which wrap context.DeadlineExceeded.
func timedOut(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.As(err, &timeout) && timeout.Timeout()
}
