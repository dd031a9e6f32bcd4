package main

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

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
	reloadable   atomic.Pointer[reloadable]
}

// reloadable holds the settings, other than the keys, that SIGHUP replaces.
type reloadable struct {
	token       relayToken
	defaultGame string
}

func newRelay(s settings, base http.RoundTripper, logger *slog.Logger, onLoopback bool) (*relay, error) {
	registry := limiter.NewRegistry()
	options := []riotlimit.Option{riotlimit.WithRegistry(registry), riotlimit.WithLogger(logger)}
	options = append(options, s.keys.options()...)
	options = append(options, s.options...)

	front := frontPage{Demo: s.demo, Swagger: s.EnableSwagger}
	var swaggerPage, metricsPage http.Handler
	if s.EnableSwagger {
		swaggerPage = swagger(s.budgets, s.demo)
	}
	if s.EnableMetrics {
		collector := riotprom.NewCollector(registry)
		options = append(options, riotlimit.WithHooks(collector.Hooks()))
		front.snapshot = collector.Snapshot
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
		proxy:      withDeadline(newProxy(transport, logger)),
		pages:      newPages(front, swaggerPage, metricsPage),
		onLoopback: onLoopback,
	}
	r.reloadable.Store(&reloadable{s.RelayToken, s.keys.defaultGame})
	return r, nil
}

// reload replaces the keys, DEFAULT_GAME and RELAY_TOKEN. On an error nothing changes.
func (r *relay) reload(s settings) error {
	if s.RelayToken == "" && r.reloadable.Load().token != "" { // a half-saved file must not open the relay to all
		return errors.New("RELAY_TOKEN: it is missing, and removing it takes a restart")
	}
	if err := r.transport.SetKeys(s.keys.options()...); err != nil {
		return err
	}
	r.reloadable.Store(&reloadable{s.RelayToken, s.keys.defaultGame})
	return nil
}

// ServeHTTP keeps Riot's paths away from a ServeMux, which would answer an unclean one with a redirect.
func (r *relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	current := r.reloadable.Load()
	game := cmp.Or(strings.ToLower(req.Header.Get(gameHeader)), current.defaultGame)
	switch {
	case r.onLoopback && current.token == "" && !namesLoopback(req.Host):
		writeError(w, http.StatusForbidden, "the Host header must name localhost; set RELAY_TOKEN to allow other names")
	case isPage(req.URL.Path):
		r.pages.ServeHTTP(w, req)
	case crossSite(req):
		writeError(w, http.StatusForbidden, "cross-site browser requests are refused")
	case !current.token.admits(req):
		writeError(w, http.StatusUnauthorized, "this relay wants its RELAY_TOKEN in the header X-Riot-Token or the parameter api_key")
	case current.token.isIn(req.Header.Get("Authorization")):
		writeError(w, http.StatusBadRequest, "Authorization goes on to Riot, so it must not hold RELAY_TOKEN")
	case game != "" && !slices.Contains(games, game):
		writeError(w, http.StatusBadRequest, gameHeader+": "+errUnknownGame.Error())
	case game != "":
		r.proxy.ServeHTTP(w, req.WithContext(riotlimit.ForGame(req.Context(), game)))
	default:
		r.proxy.ServeHTTP(w, req)
	}
}
