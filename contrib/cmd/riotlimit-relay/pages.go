package main

import (
	"net/http"
	"strings"
)

// isPage reports whether a path belongs to the pages, which never call Riot.
func isPage(path string) bool {
	first, _, _ := strings.Cut(strings.TrimLeft(path, "/"), "/")
	return first == "" || first == "healthz" || first == "metrics" || first == "swagger"
}

// newPages returns the handler of the paths that isPage accepts. A nil handler leaves its page out.
func newPages(front, swagger, metrics http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", front)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	if swagger != nil {
		mux.Handle("GET /swagger/", http.StripPrefix("/swagger", swagger))
	}
	if metrics != nil {
		mux.Handle("GET /metrics", metrics)
	}
	return mux
}
