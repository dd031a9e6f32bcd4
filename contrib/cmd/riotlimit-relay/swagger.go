package main

import (
	"encoding/json"
	"io"
	"net/http"

	swaggerfiles "github.com/swaggo/files/v2"
)

// initializer replaces Swagger UI's own, which loads a sample from the internet.
// Its plugin drops the "Available values" line under a parameter, which would
// render a budget's name as Markdown and HTML. The drop-down has the same values.
const initializer = `window.onload = () => SwaggerUIBundle({
  url: "openapi.json", dom_id: "#swagger-ui", validatorUrl: null,
  docExpansion: "none", tagsSorter: "alpha", filter: true, tryItOutEnabled: true, displayRequestDuration: true,
  plugins: [() => ({wrapComponents: {
    Markdown: (Original, {React}) => props => props.className === "parameter__enum" ? null : React.createElement(Original, props),
  }})],
});`

// swagger serves Swagger UI over the route table. The page offers the budgets
// by name, and says so if the relay is the demo.
func swagger(budgets []string, demo bool) http.Handler {
	doc := describeRelay(budgets, demo)
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(swaggerfiles.FS))
	mux.HandleFunc("/swagger-initializer.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = io.WriteString(w, initializer)
	})
	mux.HandleFunc("/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(doc)
	})
	return mux
}
