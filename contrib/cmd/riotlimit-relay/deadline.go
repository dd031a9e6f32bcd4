package main

import (
	"context"
	"net/http"

	"github.com/riotlimit/riotlimit/internal/call"
)

// withDeadline makes a request's X-Timeout the deadline of its context, so that
// the library treats it as it would a Go caller's own.
func withDeadline(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		value := req.Header.Get(call.TimeoutHeader)
		if value == "" {
			next.ServeHTTP(w, req)
			return
		}
		timeout, err := call.ParseDuration(call.TimeoutHeader, value)
		if err != nil {
			writeError(w, http.StatusBadRequest, err.Error())
			return
		}
		ctx, cancel := context.WithTimeout(req.Context(), timeout)
		defer cancel()
		next.ServeHTTP(w, req.WithContext(ctx))
	})
}
