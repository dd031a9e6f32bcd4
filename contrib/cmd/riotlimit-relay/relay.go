package main

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/contrib/riotprom"
	"github.com/riotlimit/riotlimit/limiter"
)

// A relay is the http.Handler of everything that the command serves.
type relay struct {
	transport  *riotlimit.Transport
	proxy      http.Handler
	pages      *http.ServeMux
	onLoopback bool
}

func newRelay(s settings, base http.RoundTripper, logger *slog.Logger, onLoopback bool) (*relay, error) {
	r := &relay{pages: http.NewServeMux(), onLoopback: onLoopback}
	r.pages.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	if s.EnableSwagger {
		r.pages.Handle("GET /swagger/", http.StripPrefix("/swagger", swagger(nil, false)))
	}

	registry := limiter.NewRegistry()
	options := append([]riotlimit.Option{riotlimit.WithKeyPool(s.keys...), riotlimit.WithRegistry(registry), riotlimit.WithLogger(logger)}, s.options...)
	if s.EnableMetrics {
		collector, metrics := riotprom.NewCollector(registry), prometheus.NewRegistry()
		metrics.MustRegister(collector, collectors.NewGoCollector())
		r.pages.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
		options = append(options, riotlimit.WithHooks(collector.Hooks()))
	}
	var err error
	r.transport, err = riotlimit.New(base, options...)
	r.proxy = newProxy(r.transport, logger)
	return r, err
}

// ServeHTTP keeps Riot's paths away from the ServeMux, which would clean them.
func (r *relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch first, _, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/"); {
	case r.onLoopback && !namesLoopback(req.Host):
		writeError(w, http.StatusForbidden, "the Host header must name localhost; set HOST to serve other machines")
	case first == "healthz" || first == "metrics" || first == "swagger":
		r.pages.ServeHTTP(w, req)
	case crossSite(req):
		writeError(w, http.StatusForbidden, "cross-site browser requests are refused")
	default:
		r.proxy.ServeHTTP(w, req)
	}
}

// serve runs until ctx ends, and then drains. What still waits after drainFor is answered with a 503.
func serve(ctx context.Context, listener net.Listener, handler http.Handler, drainFor time.Duration) error {
	requests, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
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

	const timeToAnswer = 2 * time.Second
	defer time.AfterFunc(drainFor, func() { abort(errShuttingDown) }).Stop()
	drained, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainFor+timeToAnswer)
	defer cancel()
	return server.Shutdown(drained)
}
