package main

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit/riottest"
)

func rawRequest(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n" }

// pipes is a listener that works in virtual time.
type pipes struct {
	net.Listener
	conns chan net.Conn
	close func()
}

func newPipes() pipes {
	const backlog = 16
	conns := make(chan net.Conn, backlog)
	return pipes{conns: conns, close: sync.OnceFunc(func() { close(conns) })}
}

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	p.conns <- theirs
	return ours, nil
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	p.close()
	return nil
}

// serveOnPipes serves a relay that may send once in 8 s. terminate shuts it down, and returns its log.
func serveOnPipes(t *testing.T) (listener pipes, terminate func() string) {
	listener = newPipes()
	ctx, cancel := context.WithCancel(t.Context())
	var log strings.Builder
	ended := make(chan error)
	go func() {
		ended <- serve(ctx, listener, newBench("1:8", "RIOT_TOKEN=only"), 20*time.Second, slog.New(slog.NewTextHandler(&log, nil)))
	}()
	return listener, func() string {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
		return log.String()
	}
}

func TestShutdownAnswersEveryQueuedRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, terminate := serveOnPipes(t)
		client := &http.Client{Transport: &http.Transport{DialContext: listener.dial}}
		var all sync.WaitGroup
		statuses := make([]int, 5)
		for i := range statuses {
			all.Go(func() {
				resp := must(client.Get("http://localhost" + match))
				defer resp.Body.Close()
				statuses[i] = resp.StatusCode
			})
			synctest.Wait()
		}
		log := terminate()
		all.Wait()
		if want := []int{200, 200, 200, 503, 503}; !slices.Equal(statuses, want) {
			t.Errorf("got %v, want %v", statuses, want)
		}
		if !strings.Contains(log, "requests=2") || strings.Contains(log, "cut off") {
			t.Errorf("the log is %q, want it to count the two 503s", log)
		}
	})
}

func TestShutdownSaysWhatItCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, terminate := serveOnPipes(t)
		neverRead := must(listener.dial(t.Context(), "", ""))
		defer neverRead.Close()
		must(io.WriteString(neverRead, rawRequest("/")))
		synctest.Wait()
		log := terminate()
		if !strings.Contains(log, `cut off clients that had stopped reading or sending" clients=[pipe]`) {
			t.Errorf("the log is %q", log)
		}
	})
}

func TestClientThatClosesItsWritingHalfGetsNoSuccess(t *testing.T) {
	b := newBench("100:1")
	if err := b.gateway.Script(riottest.Fault{Delay: time.Hour}); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(b)
	defer server.Close()
	conn := must(net.DialTCP("tcp", nil, server.Listener.Addr().(*net.TCPAddr)))
	defer conn.Close()
	must(io.WriteString(conn, rawRequest(match)))
	if err := conn.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	resp := must(http.ReadResponse(bufio.NewReader(conn), nil))
	defer resp.Body.Close()
	if body := string(must(io.ReadAll(resp.Body))); resp.StatusCode != 499 || !strings.Contains(body, "closed its side") {
		t.Errorf("got %d %q", resp.StatusCode, body)
	}
}
