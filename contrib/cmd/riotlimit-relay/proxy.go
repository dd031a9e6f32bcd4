package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/riotlimit/riotlimit/internal/route"
	"github.com/riotlimit/riotlimit/report"
)

var errShuttingDown = errors.New("the relay is shutting down")

// split returns the parts of /{region}/{path}, with the path still escaped.
func split(u *url.URL) (region, path string, ok bool) {
	whole := u.EscapedPath()
	region, rest, _ := strings.Cut(strings.TrimPrefix(whole, "/"), "/")
	region = strings.ToLower(region)
	if !route.IsLabel(region) || rest == "" { // one label cannot name a host outside Riot's domain
		return "", "", false
	}
	return region, whole[len(whole)-len(rest)-1:], true
}

// newProxy returns the handler of /{region}/{path}.
func newProxy(transport http.RoundTripper, logger *slog.Logger) http.Handler {
	proxy := &httputil.ReverseProxy{
		Transport:  transport,
		BufferPool: &buffers{},
		ErrorLog:   slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		Rewrite: func(r *httputil.ProxyRequest) {
			region, path, _ := split(r.In.URL)
			*r.Out.URL = url.URL{
				Scheme: "https", Host: region + route.Domain,
				Path: r.In.URL.Path[1+len(region):], RawPath: path, RawQuery: r.In.URL.RawQuery,
			}
			r.Out.Host = ""
			r.Out.Header.Del("Cookie") // a browser sends those of everything else on this host
			if strings.EqualFold(r.In.Header.Get("X-Rate-Budget"), "default") {
				r.Out.Header.Del("X-Rate-Budget") // RiftRelay's name for none
			}
		},
		ErrorHandler: func(w http.ResponseWriter, req *http.Request, err error) { explain(w, req, err, logger) },
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if _, _, ok := split(req.URL); !ok {
			writeError(w, http.StatusBadRequest, "want /{region}/{path}, such as /europe/lol/match/v5/matches/EUW1_1")
			return
		}
		proxy.ServeHTTP(w, req)
	})
}

// explain answers a request that got no reply from Riot.
func explain(w http.ResponseWriter, req *http.Request, err error, logger *slog.Logger) {
	var refused *report.RefusedError
	switch {
	case errors.Is(context.Cause(req.Context()), errShuttingDown):
		w.Header().Set("Retry-After", "1")
		writeError(w, http.StatusServiceUnavailable, errShuttingDown.Error())
	case req.Context().Err() != nil: // the client has gone
	case errors.As(err, &refused):
		w.Header().Set("Retry-After", strconv.Itoa(max(int(math.Ceil(refused.Wait.Seconds())), 1)))
		writeError(w, http.StatusTooManyRequests, err.Error())
	case errors.Is(err, report.ErrBadRequest):
		writeError(w, http.StatusBadRequest, err.Error())
	case errors.Is(err, context.DeadlineExceeded):
		writeError(w, http.StatusGatewayTimeout, "Riot did not answer in time")
	default:
		logger.Warn("no reply from upstream", "error", err)
		writeError(w, http.StatusBadGateway, "Riot could not be reached")
	}
}

// writeError uses the shape of Riot's own errors, which clients already parse.
func writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	quoted, _ := json.Marshal(message) // a string always encodes
	_, _ = fmt.Fprintf(w, `{"status":{"message":%s,"status_code":%d}}`+"\n", quoted, status)
}

// buffers saves ReverseProxy allocating 32 KiB for each response.
type buffers struct{ pool sync.Pool }

type buffer [32 << 10]byte

func (b *buffers) Get() []byte {
	if reused, ok := b.pool.Get().(*buffer); ok {
		return reused[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }
