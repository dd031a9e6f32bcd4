package main

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"

	swaggerfiles "github.com/swaggo/files/v2"

	"github.com/riotlimit/riotlimit/internal/route"
)

// initializer replaces Swagger UI's own, which loads a sample from the internet.
const initializer = `window.onload = () => SwaggerUIBundle({
  url: "openapi.json", dom_id: "#swagger-ui", validatorUrl: null,
  docExpansion: "none", tagsSorter: "alpha", filter: true, tryItOutEnabled: true, displayRequestDuration: true,
});`

// swagger serves Swagger UI over the route table.
func swagger() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(swaggerfiles.FS))
	mux.HandleFunc("/swagger-initializer.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = io.WriteString(w, initializer)
	})
	mux.HandleFunc("/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(document{
			OpenAPI: "3.0.3",
			Info:    map[string]string{"title": "riotlimit relay", "version": "1", "description": "Riot's API, inside its rate limits. The relay adds the key."},
			Paths:   paths(),
			Components: map[string]map[string]map[string]string{
				"securitySchemes": {"rso": {"type": "http", "scheme": "bearer"}},
			},
		})
	})
	return mux
}

// These are the parts of OpenAPI 3 that the page needs.
type (
	document struct {
		OpenAPI    string                                  `json:"openapi"`
		Info       map[string]string                       `json:"info"`
		Paths      map[string]map[string]operation         `json:"paths"`
		Components map[string]map[string]map[string]string `json:"components"`
	}
	operation struct {
		ID          string                `json:"operationId"`
		Summary     string                `json:"summary"`
		Tags        []string              `json:"tags"`
		Parameters  []parameter           `json:"parameters"`
		Security    []map[string][]string `json:"security,omitempty"`
		RequestBody json.RawMessage       `json:"requestBody,omitempty"`
		Responses   json.RawMessage       `json:"responses"`
	}
	parameter struct {
		Name        string            `json:"name"`
		In          string            `json:"in"`
		Description string            `json:"description,omitempty"`
		Required    bool              `json:"required"`
		Schema      map[string]string `json:"schema"`
	}
)

var placeholder = regexp.MustCompile(`{(\w+)}`)

func paths() map[string]map[string]operation {
	all := map[string]map[string]operation{}
	for _, op := range route.Table {
		path := "/{region}" + op.Path
		if all[path] == nil {
			all[path] = map[string]operation{}
		}
		all[path][strings.ToLower(op.Verb)] = describe(op)
	}
	return all
}

func describe(op route.Operation) operation {
	api, name, _ := strings.Cut(op.Name, ".")
	o := operation{ID: op.Name, Summary: name, Tags: []string{api}, Responses: json.RawMessage(
		`{"200": {"description": "Riot's reply"}, "429": {"description": "It cannot leave in time; see Retry-After"}}`)}
	add := func(name, in, description string) {
		o.Parameters = append(o.Parameters, parameter{name, in, description, in == "path", map[string]string{"type": "string"}})
	}
	add("region", "path", "A routing value, such as europe or euw1")
	for _, match := range placeholder.FindAllStringSubmatch(op.Path, -1) {
		add(match[1], "path", "")
	}
	for _, name := range op.Query {
		add(name, "query", "")
	}
	add("X-Priority", "header", "high goes first")
	add("X-Rate-Budget", "header", "The name of a budget")
	add("X-Riot-Token-Index", "header", "Which key to use, from 0")
	if op.RSO {
		o.Security = []map[string][]string{{"rso": {}}}
	}
	if op.Verb != http.MethodGet {
		o.RequestBody = json.RawMessage(`{"content": {"application/json": {"schema": {"type": "object"}}}}`)
	}
	return o
}
