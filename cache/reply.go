package cache

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/report"
)

// A reply is a response that has been read to its end. It never changes.
type reply struct {
	head http.Response // without a body or a request
	body []byte
	key  *apikey.Key
	at   time.Time
}

func newReply(resp *http.Response, body []byte, key *apikey.Key, now time.Time) *reply {
	r := &reply{head: *resp, body: body, key: key, at: now}
	r.head.Body, r.head.Request, r.head.TLS, r.head.Trailer = nil, nil, nil, nil
	r.head.Header = http.Header{}
	for name, values := range resp.Header.Clone() {
		// Old counts would mislead any limiter that reads them.
		if !strings.HasPrefix(name, "X-App-Rate-Limit") && !strings.HasPrefix(name, "X-Method-Rate-Limit") {
			r.head.Header[name] = values
		}
	}
	return r
}

// size estimates the bytes that keeping r takes.
func (r *reply) size() int {
	const perReply, perHeader = 1024, 64
	size := perReply + cap(r.body)
	for name, values := range r.head.Header {
		size += perHeader + len(name) + len(strings.Join(values, ""))
	}
	return size
}

// age includes the time for which a cache below had the reply.
func (r *reply) age(now time.Time) time.Duration {
	earlier, _ := strconv.ParseUint(r.head.Header.Get("Age"), 10, 31) // junk gives 0
	return time.Duration(earlier)*time.Second + max(now.Sub(r.at), 0)
}

// isJunk holds for a 200 that is empty or an HTML page, as Riot and proxies sometimes send.
func (r *reply) isJunk() bool {
	var body io.Reader = bytes.NewReader(r.body)
	if unzipped, err := gzip.NewReader(bytes.NewReader(r.body)); err == nil {
		body = unzipped
	}
	start, _ := io.ReadAll(io.LimitReader(body, 64)) // what came before an error will do
	start = bytes.TrimLeft(start, " \t\r\n\ufeff")
	isPage := bytes.HasPrefix(start, []byte("<")) || strings.HasPrefix(r.head.Header.Get("Content-Type"), "text/html")
	return r.head.StatusCode == http.StatusOK && (len(start) == 0 || isPage)
}

func (r *reply) encoding() string { return call.CleanName(r.head.Header.Get("Content-Encoding")) }

// readableBy holds if req accepts r's encoding, or we can undo it.
func (r *reply) readableBy(req *http.Request) bool {
	return r.encoding() == "gzip" || accepts(req, r.encoding())
}

func accepts(req *http.Request, encoding string) bool {
	for item := range strings.SplitSeq(call.Header(req.Header, "Accept-Encoding"), ",") {
		name, weight, weighted := strings.Cut(call.CleanName(item), ";")
		if strings.TrimSpace(name) == encoding {
			q, _ := strconv.ParseFloat(strings.Trim(weight, "q= "), 64) // anything else is 0
			return !weighted || q > 0 || encoding == ""
		}
	}
	return encoding == "" || encoding == "identity"
}

// response returns a copy of r that is req's own.
func (r *reply) response(req *http.Request, result report.CacheResult, now time.Time) *http.Response {
	resp := r.head
	resp.Request, resp.Header = req, r.head.Header.Clone()
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(r.body)), int64(len(r.body))
	if result == report.CacheHit {
		resp.Header.Set("Age", strconv.Itoa(int(r.age(now)/time.Second)))
		resp.Header.Add("Cache-Status", "riotlimit; hit")
	} else {
		resp.Header.Add("Cache-Status", "riotlimit; fwd=miss; collapsed")
	}
	if r.encoding() != "gzip" || accepts(req, "gzip") {
		return &resp
	}
	if unzipped, err := gzip.NewReader(bytes.NewReader(r.body)); err == nil { // otherwise it stays as Riot sent it
		resp.Body, resp.ContentLength, resp.Uncompressed = unzipped, -1, true
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
	}
	return &resp
}
