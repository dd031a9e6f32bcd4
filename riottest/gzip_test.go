package riottest_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/riottest"
)

func gunzip(t *testing.T, body string) string {
	t.Helper()
	r, err := gzip.NewReader(strings.NewReader(body))
	if err != nil {
		t.Fatalf("%q: %v", body, err)
	}
	plain, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(plain)
}

// answering is a Service that sends the body, and the header if it has a value.
func answering(body, header, value string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if value != "" {
			w.Header().Set(header, value)
		}
		_, _ = io.WriteString(w, body)
	})
}

func TestEveryKindOfReplyIsCompressed(t *testing.T) {
	for name, tc := range map[string]struct {
		config riottest.Config
		fault  riottest.Fault
		status int
	}{
		"made-up data": {status: 200},
		"own service":  {config: riottest.Config{Service: answering("mine", "Content-Length", "4")}, status: 200},
		"unknown key":  {config: riottest.Config{Keys: map[string]string{}}, status: 401},
		"over a limit": {config: riottest.Config{Keys: map[string]string{"k": "1:10"}}, status: 429},
		"bare fault":   {fault: riottest.Fault{Status: 503, Bare: true, Times: 2}, status: 503},
	} {
		t.Run(name, func(t *testing.T) {
			tc.config.Clock = clockwork.NewFakeClock()
			c := newClient(t, tc.config)
			c.gateway.Spend("k", "europe", "match-v5.getMatch")
			if err := c.gateway.Script(tc.fault); err != nil {
				t.Fatal(err)
			}
			_, plain := c.do(http.MethodGet, europe+match)
			resp, body := c.with("Accept-Encoding", "gzip").do(http.MethodGet, europe+match)
			equal(t, "status", resp.StatusCode, tc.status)
			equal(t, "encoding", resp.Header.Get("Content-Encoding"), "gzip")
			equal(t, "length", resp.ContentLength, int64(len(body)))
			equal(t, "body", gunzip(t, body), plain)
		})
	}
}

func TestAcceptEncoding(t *testing.T) {
	c := newClient(t, riottest.Config{})
	for accepted, want := range map[string]string{
		"br, GZIP": "gzip", "gzip; q=0.5": "gzip", "*": "gzip",
		"": "", "identity": "", "gzip;q=0": "", "*, gzip; q=0.0": "", "*;q=0": "",
	} {
		resp, _ := c.with("Accept-Encoding", accepted).do(http.MethodGet, europe+match)
		equal(t, accepted, resp.Header.Get("Content-Encoding"), want)
	}
}

func TestEmptyOrEncodedBodyIsLeftAlone(t *testing.T) {
	for body, encoding := range map[string]string{"": "", "encoded": "br"} {
		c := newClient(t, riottest.Config{Service: answering(body, "Content-Encoding", encoding)})
		resp, got := c.with("Accept-Encoding", "gzip, br").do(http.MethodGet, europe+match)
		equal(t, "body", got, body)
		equal(t, "encoding", resp.Header.Get("Content-Encoding"), encoding)
	}
}

func TestGoClientDecompressesOverHTTP(t *testing.T) {
	server := httptest.NewServer(gateway(t, riottest.Config{Service: answering("mine", "Content-Length", "4")}))
	defer server.Close()
	resp, err := server.Client().Get(server.URL + "/europe" + match + "?api_key=k")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || string(body) != "mine" || !resp.Uncompressed {
		t.Errorf("got %q and %v, with Uncompressed %t", body, err, resp.Uncompressed)
	}
}
