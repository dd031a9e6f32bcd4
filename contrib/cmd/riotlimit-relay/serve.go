package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

var errShuttingDown = errors.New("the relay is shutting down")

// timeToAnswer is how long clients have to read their replies once the drain is over.
const timeToAnswer = 2 * time.Second

// serve runs until ctx ends, and then drains. What still waits after drainFor is answered with a 503.
func serve(ctx context.Context, listener net.Listener, handler http.Handler, drainFor time.Duration, logger *slog.Logger) error {
	requests, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	busy := &busyConns{conns: map[net.Conn]struct{}{}}
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ConnState:         busy.track,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	endOfDrain := time.AfterFunc(drainFor, func() {
		if unfinished := len(busy.clients()); unfinished > 0 {
			logger.Warn("SHUTDOWN_TIMEOUT has passed; ending the unfinished requests", "requests", unfinished)
		}
		abort(errShuttingDown)
	})
	defer endOfDrain.Stop()
	drained, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainFor+timeToAnswer)
	defer cancel()
	err := server.Shutdown(drained)
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if stalled := busy.clients(); len(stalled) > 0 {
		logger.Warn("cut off clients that had stopped reading or sending", "clients", stalled)
	}
	return nil
}

// busyConns holds the connections that have a request in progress.
type busyConns struct {
	mu    sync.Mutex // guards conns
	conns map[net.Conn]struct{}
}

func (b *busyConns) track(conn net.Conn, state http.ConnState) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if state == http.StateActive {
		b.conns[conn] = struct{}{}
	} else {
		delete(b.conns, conn)
	}
}

// clients returns the address of each connection's client.
func (b *busyConns) clients() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var addresses []string
	for conn := range b.conns {
		addresses = append(addresses, conn.RemoteAddr().String())
	}
	slices.Sort(addresses)
	return addresses
}
