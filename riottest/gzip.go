package riottest

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

// acceptsGzip reports whether Accept-Encoding allows gzip, by name or else as "*".
func acceptsGzip(h http.Header) bool {
	var acceptsAny bool
	for entry := range strings.SplitSeq(strings.Join(h.Values("Accept-Encoding"), ","), ",") {
		coding, weight, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(entry, " ", "")), ";q=")
		q, err := strconv.ParseFloat(weight, 64)
		allowed := err != nil || q > 0
		switch coding {
		case "gzip":
			return allowed
		case "*":
			acceptsAny = allowed
		}
	}
	return acceptsAny
}

// A gzip.Writer takes about a megabyte, which is too much to allocate for each reply.
var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // it fails only for an unknown level
	return w
}}

// compress gives resp the gzipped body, unless that is empty or already encoded.
func compress(resp *http.Response, body []byte) {
	if len(body) == 0 || resp.Header.Get("Content-Encoding") != "" {
		return
	}
	var out bytes.Buffer
	w := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(&out)
	_, _ = w.Write(body) // a bytes.Buffer takes every write
	_ = w.Close()

	resp.Body = io.NopCloser(&out)
	resp.ContentLength = int64(out.Len())
	resp.Header.Set("Content-Length", strconv.Itoa(out.Len()))
	resp.Header.Set("Content-Encoding", "gzip")
	resp.Header.Add("Vary", "Accept-Encoding")
}
