package main

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/route"
	"github.com/riotlimit/riotlimit/internal/spec"
)

// These are the parts of OpenAPI 3 that the page needs.
type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       map[string]string               `json:"info"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components json.RawMessage                 `json:"components"`
	}
	operation struct {
		ID          string          `json:"operationId"`
		Summary     string          `json:"summary"`
		Tags        []string        `json:"tags"`
		Parameters  []parameter     `json:"parameters"`
		Security    json.RawMessage `json:"security"`
		RequestBody json.RawMessage `json:"requestBody,omitempty"`
		Responses   json.RawMessage `json:"responses"`
	}
	parameter struct {
		Name        string `json:"name"`
		In          string `json:"in"`
		Description string `json:"description,omitempty"`
		Required    bool   `json:"required"`
		Schema      schema `json:"schema"`
	}
	schema struct {
		Type    spec.Kind `json:"type"`
		Enum    []string  `json:"enum,omitempty"`
		Default string    `json:"default,omitempty"`
	}
)

// These parts of the document never vary.
const (
	componentsJSON = `{"securitySchemes": {
		"relayToken": {"type": "apiKey", "in": "header", "name": "X-Riot-Token", "description": "Needed only if the relay has a RELAY_TOKEN."},
		"rso": {"type": "http", "scheme": "bearer", "description": "A player's access token, for RSO operations."}}}`
	// Each lists alternatives, with and without the relay's token.
	keySecurityJSON = `[{}, {"relayToken": []}]`
	rsoSecurityJSON = `[{"rso": []}, {"rso": [], "relayToken": []}]`
	responsesJSON   = `{"200": {"description": "Riot's reply"}, "429": {"description": "It cannot leave in time; see Retry-After"}}`
)

func describeRelay(budgets []string, demo bool) document {
	doc := document{
		OpenAPI:    "3.0.3",
		Info:       map[string]string{"title": "riotlimit relay", "version": "1", "description": "Riot's API, inside its rate limits. The relay adds the key."},
		Paths:      map[string]map[string]operation{},
		Components: json.RawMessage(componentsJSON),
	}
	if demo {
		doc.Info["title"] = "riotlimit relay (demo)"
		doc.Info["description"] = "This is the demo: a fake of Riot's API answers with made-up data, and no call reaches Riot."
	}
	headers := relayHeaders(budgets)
	for _, op := range route.Table {
		path := "/{region}" + op.Path
		if doc.Paths[path] == nil {
			doc.Paths[path] = map[string]operation{}
		}
		doc.Paths[path][strings.ToLower(op.Verb)] = describeOperation(op, path, headers)
	}
	return doc
}

// relayHeaders are those that any request may have.
func relayHeaders(budgets []string) []parameter {
	all := []parameter{headerInput("X-Priority", "high goes first", "high", "normal")}
	if len(budgets) > 0 {
		// The page shows choices as plain text, but would render a description as Markdown.
		all = append(all, headerInput(budgetHeader, "The budget to spend from", slices.Sorted(slices.Values(budgets))...))
	}
	return append(all,
		headerInput("X-Rate-Tenant", "Whom the call is for: any name"),
		headerInput("X-Max-Wait", "Refuse the call if it would wait longer than this, such as 3s"),
		headerInput(call.TimeoutHeader, "Give up when the whole call has taken this long, such as 10s"),
		headerInput("X-Riot-Token-Index", "Which key to use, from 0"))
}

func headerInput(name, description string, choices ...string) parameter {
	return parameter{Name: name, In: "header", Description: description, Schema: schema{Type: spec.String, Enum: choices}}
}

// urlInputs returns the inputs of a path in the order in which they stand in it, and then those of the query.
func urlInputs(path string, contract spec.Operation) []parameter {
	region := spec.Parameter{Name: "region", In: "path", Required: true, Type: &spec.Type{Kind: spec.String, Enum: contract.Regions}}
	var inputs []parameter
	for _, p := range append([]spec.Parameter{region}, contract.Parameters...) {
		input := parameter{Name: p.Name, In: p.In, Required: p.Required, Schema: schema{Type: p.Type.Kind, Enum: p.Type.Enum}}
		if p.Required && len(p.Type.Enum) > 0 {
			// Without a default, a drop-down shows its first choice but has no value, and Execute does nothing.
			input.Schema.Default = p.Type.Enum[0]
		}
		inputs = append(inputs, input)
	}
	place := func(p parameter) int {
		before, _, _ := strings.Cut(path, "{"+p.Name+"}") // all of the path, for an input of the query
		return len(before)
	}
	slices.SortStableFunc(inputs, func(a, b parameter) int { return place(a) - place(b) })
	return inputs
}

func describeOperation(op route.Operation, path string, headers []parameter) operation {
	api, name, _ := strings.Cut(op.Name, ".")
	contract := spec.Operations[op.Name]
	o := operation{
		ID: op.Name, Summary: name, Tags: []string{api},
		Parameters: urlInputs(path, contract),
		Security:   json.RawMessage(keySecurityJSON),
		Responses:  json.RawMessage(responsesJSON),
	}
	if strings.HasPrefix(op.Path, "/riot/") && !op.RSO { // any other path names its game, or takes no key
		o.Parameters = append(o.Parameters, headerInput(gameHeader, "The game whose key to use; the IDs in the reply work only with that key", games...))
	}
	o.Parameters = append(o.Parameters, headers...)
	if op.RSO {
		o.Security = json.RawMessage(rsoSecurityJSON)
	}
	if contract.Body != nil {
		example := exampleJSON(spec.Field{Type: contract.Body})
		o.RequestBody = json.RawMessage(`{"required": true, "content": {"application/json": {"example": ` + example + `}}}`)
	}
	return o
}

// exampleJSON returns the smallest value that fits a field's type.
func exampleJSON(f spec.Field) string {
	switch {
	case len(f.Type.Enum) > 0:
		return strconv.Quote(f.Type.Enum[0])
	case f.Type.Kind == spec.Object:
		var members []string
		for _, member := range f.Type.Required {
			members = append(members, strconv.Quote(member.Name)+":"+exampleJSON(member))
		}
		return "{" + strings.Join(members, ",") + "}"
	case f.Type.Kind == spec.Array:
		return "[]"
	case f.Type.Kind == spec.Boolean:
		return "false"
	case f.Name == "url":
		return `"https://example.com/callback"`
	case f.Type.Kind == spec.String:
		return `"example"`
	}
	return "1"
}
