package riotlimit_test

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
)

// A network is an in-memory listener. Connections that are dialled while it is
// healthy go silent once it is not.
type network struct {
	net.Listener
	accepted chan net.Conn
	silenced atomic.Int32 // connections up to this number
	dialled  atomic.Int32
}

func (n *network) Accept() (net.Conn, error) {
	if conn, open := <-n.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (n *network) Close() error { return nil }

func (n *network) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	n.accepted <- server
	return silentConn{client, n, n.dialled.Add(1)}, nil
}

type silentConn struct {
	net.Conn
	network *network
	number  int32
}

func (c silentConn) Write(p []byte) (int, error) {
	if c.number <= c.network.silenced.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// overHTTP2 gives a test a rig with the default base, whose connections lead to handler.
func overHTTP2(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *network, *rig)) {
	defer func(standard http.RoundTripper) { http.DefaultTransport = standard }(http.DefaultTransport)
	synctest.Test(t, func(t *testing.T) {
		var protocols http.Protocols
		protocols.SetUnencryptedHTTP2(true)
		n, server := &network{accepted: make(chan net.Conn)}, &http.Server{Handler: handler, Protocols: &protocols}
		http.DefaultTransport = &http.Transport{DialContext: n.dial, Protocols: &protocols}
		var serving sync.WaitGroup
		serving.Go(func() { _ = server.Serve(n) })

		r := bare(t, nil, riotlimit.WithKey(testKey), riotlimit.WithBaseURL("http://proxy/{routing}"))
		test(t, n, r)
		r.transport.CloseIdleConnections()
		close(n.accepted)
		serving.Wait()
		_ = server.Close()
	})
}

func TestPingFindsASilentConnection(t *testing.T) {
	overHTTP2(t, func(http.ResponseWriter, *http.Request) {}, func(t *testing.T, n *network, r *rig) {
		r.spend(1, urlA)
		n.silenced.Store(1)
		within(t, "the next call", r.spend(1, urlA), 15*second, 17*second)
		equal(t, "connections", n.dialled.Load(), 2)
	})
}

func TestSlowHeadersFailOnlyAnAttemptThatShouldBePrompt(t *testing.T) {
	var slow atomic.Bool
	handler := func(_ http.ResponseWriter, req *http.Request) {
		if slow.Swap(false) {
			select {
			case <-time.After(45 * second):
			case <-req.Context().Done():
			}
		}
	}
	for name, tc := range map[string]struct {
		url         string
		opts        []riotlimit.Option
		least, most time.Duration
	}{
		"Riot":                 {urlA, nil, 31 * second, 32 * second},
		"another host":         {"http://example.com/", nil, 45 * second, 45 * second},
		"a proxy that queues":  {urlA, opts(riotlimit.WithoutLimiting()), 45 * second, 45 * second},
		"a timeout of its own": {urlA, opts(riotlimit.WithAttemptTimeout(time.Minute)), 45 * second, 45 * second},
	} {
		overHTTP2(t, handler, func(t *testing.T, _ *network, r *rig) {
			slow.Store(true)
			within(t, name, r.with(tc.opts...).spend(1, tc.url), tc.least, tc.most)
		})
	}
}
