package main

import (
	"html/template"
	"net/http"
	"strings"
)

var index = template.Must(template.New("index").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>riotlimit relay</title>
<h1>riotlimit relay</h1>
<p>Riot's API is at <code>/{region}/{path}</code>, such as <code>/europe/lol/match/v5/matches/EUW1_1</code>.</p>
<ul>
{{if .Swagger}}<li><a href="swagger/">Try each operation</a></li>{{end}}
{{if .Metrics}}<li><a href="metrics">Metrics</a></li>{{end}}
<li><code>/healthz</code> answers 204</li>
</ul>
</html>
`))

// isPage reports whether a path belongs to the pages, which never call Riot.
func isPage(path string) bool {
	first, _, _ := strings.Cut(strings.TrimLeft(path, "/"), "/")
	return first == "" || first == "healthz" || first == "metrics" || first == "swagger"
}

// newPages returns the handler of the paths that isPage accepts. A nil handler leaves its page out.
func newPages(swagger, metrics http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = index.Execute(w, struct{ Swagger, Metrics bool }{swagger != nil, metrics != nil})
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	if swagger != nil {
		mux.Handle("GET /swagger/", http.StripPrefix("/swagger", swagger))
	}
	if metrics != nil {
		mux.Handle("GET /metrics", metrics)
	}
	return mux
}
