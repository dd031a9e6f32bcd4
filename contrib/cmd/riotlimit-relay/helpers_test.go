package main

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/riotlimit/riotlimit/riottest"
)

const (
	match     = "/europe/lol/match/v5/matches/EUW1_1"
	providers = "http://localhost:8985/americas/lol/tournament/v5/providers"
)

var quiet = slog.New(slog.DiscardHandler)

// A bench is a relay over the fake. Its cache is off unless a setting says otherwise.
type bench struct {
	*relay
	gateway  *riottest.Gateway
	seen     []*http.Request
	lastBody string
}

// newBench opens no socket, so it works in virtual time.
func newBench(limit string, environ ...string) *bench {
	return newBenchOver(func(g *riottest.Gateway) http.RoundTripper { return g }, limit, environ)
}

func newBenchOver(connect func(*riottest.Gateway) http.RoundTripper, limit string, environ []string) *bench {
	b := &bench{}
	b.gateway = must(riottest.New(riottest.Config{
		Keys: map[string]string{"*": limit},
		OnArrival: func(a riottest.Arrival) {
			b.seen, b.lastBody = append(b.seen, a.Request), string(must(io.ReadAll(a.Request.Body)))
			a.Request.Body = io.NopCloser(strings.NewReader(b.lastBody))
		},
	}))
	s := must(load("", append([]string{"RIOT_TOKEN=zero,one", "CACHE_SIZE=0"}, environ...)...))
	b.relay = must(newRelay(s, connect(b.gateway), quiet, true))
	return b
}

type benchMaker func(limit string, environ ...string) *bench

// overEachProtocol runs a test with the fake behind TLS on loopback. Riot speaks
// HTTP/2, which refuses some requests that HTTP/1.1 carries.
func overEachProtocol(t *testing.T, test func(*testing.T, benchMaker)) {
	for name, major := range map[string]int{"HTTP1": 1, "HTTP2": 2} {
		t.Run(name, func(t *testing.T) {
			connect := func(g *riottest.Gateway) http.RoundTripper { return serveOverTLS(t, g, major) }
			test(t, func(limit string, environ ...string) *bench { return newBenchOver(connect, limit, environ) })
		})
	}
}

// serveOverTLS returns a transport that reaches handler for every host, by the given version of HTTP.
func serveOverTLS(t *testing.T, handler http.Handler, major int) http.RoundTripper {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.ProtoMajor != major {
			t.Errorf("a request came by %s", req.Proto)
		}
		handler.ServeHTTP(w, req)
	}))
	server.EnableHTTP2 = major == 2
	server.StartTLS()
	t.Cleanup(server.Close)
	transport := server.Client().Transport.(*http.Transport)
	transport.TLSClientConfig.ServerName = "127.0.0.1" // the name in the server's certificate
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	return transport
}

func (b *bench) get(path string, header ...string) *httptest.ResponseRecorder {
	return b.do(httptest.NewRequest(http.MethodGet, "http://localhost:8985"+path, nil), header...)
}

// do adds the headers, which come as pairs of name and value, and serves req.
func (b *bench) do(req *http.Request, header ...string) *httptest.ResponseRecorder {
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
		if pair[0] == "Host" {
			req.Host = pair[1]
		}
	}
	w := httptest.NewRecorder()
	b.ServeHTTP(w, req)
	return w
}

// overPipes serves the relay inside a bubble, and returns a transport that reaches it.
func (b *bench) overPipes(t *testing.T) http.RoundTripper {
	network := newPipes()
	server, base := &http.Server{Handler: b}, &http.Transport{DialContext: network.dial}
	go func() { _ = server.Serve(network) }()
	t.Cleanup(func() {
		base.CloseIdleConnections()
		_ = server.Close()
	})
	return base
}
