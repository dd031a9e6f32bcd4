package main

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"sync"
)

// newProxy returns the handler of /{region}/{path}.
func newProxy(transport http.RoundTripper, logger *slog.Logger) http.Handler {
	proxy := &httputil.ReverseProxy{
		Transport:    transport,
		BufferPool:   &buffers{},
		ErrorLog:     slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		Rewrite:      rewrite,
		ErrorHandler: func(w http.ResponseWriter, req *http.Request, err error) { explain(w, req, err, logger) },
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		target, err := riotURL(req.URL)
		if err != nil {
			writeError(w, http.StatusBadRequest, err.Error())
			return
		}
		toRiot := *req
		toRiot.URL = target
		proxy.ServeHTTP(w, &toRiot)
	})
}

// rewrite prepares a request that already has Riot's URL.
func rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops the parameters that it cannot parse
	r.Out.Host = ""
	r.Out.Trailer = nil
	trimHeaders(r.Out.Header)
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
