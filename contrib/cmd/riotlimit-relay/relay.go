package main

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/contrib/riotprom"
	"github.com/riotlimit/riotlimit/limiter"
)

// A relay is the http.Handler of everything that the command serves.
type relay struct {
	transport    *riotlimit.Transport
	proxy, pages http.Handler
	onLoopback   bool
}

func newRelay(s settings, base http.RoundTripper, logger *slog.Logger, onLoopback bool) (*relay, error) {
	registry := limiter.NewRegistry()
	options := []riotlimit.Option{riotlimit.WithRegistry(registry), riotlimit.WithLogger(logger)}
	options = append(options, riotlimit.WithKeyPool(s.keys...))
	options = append(options, s.options...)

	var swaggerPage, metricsPage http.Handler
	if s.EnableSwagger {
		swaggerPage = swagger()
	}
	if s.EnableMetrics {
		collector := riotprom.NewCollector(registry)
		options = append(options, riotlimit.WithHooks(collector.Hooks()))
		metrics := prometheus.NewRegistry()
		metrics.MustRegister(collector, collectors.NewGoCollector())
		metricsPage = promhttp.HandlerFor(metrics, promhttp.HandlerOpts{})
	}

	transport, err := riotlimit.New(base, options...)
	if err != nil {
		return nil, err
	}
	r := &relay{
		transport:  transport,
		proxy:      newProxy(transport, logger),
		pages:      newPages(swaggerPage, metricsPage),
		onLoopback: onLoopback,
	}
	return r, nil
}

// ServeHTTP keeps Riot's paths away from a ServeMux, which would answer an unclean one with a redirect.
func (r *relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch {
	case r.onLoopback && !namesLoopback(req.Host):
		writeError(w, http.StatusForbidden, "the Host header must name localhost; set HOST to serve other machines")
	case isPage(req.URL.Path):
		r.pages.ServeHTTP(w, req)
	case crossSite(req):
		writeError(w, http.StatusForbidden, "cross-site browser requests are refused")
	default:
		r.proxy.ServeHTTP(w, req)
	}
}
