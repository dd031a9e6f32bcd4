package main

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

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
		Type spec.Kind `json:"type"`
		Enum []string  `json:"enum,omitempty"`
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
		doc.Paths[path][strings.ToLower(op.Verb)] = describeOperation(op, headers)
	}
	return doc
}

// relayHeaders are those that any request may have.
func relayHeaders(budgets []string) []parameter {
	header := func(name, description string, choices ...string) parameter {
		return parameter{Name: name, In: "header", Description: description, Schema: schema{spec.String, choices}}
	}
	all := []parameter{header("X-Priority", "high goes first", "high", "normal")}
	if len(budgets) > 0 {
		// The page shows choices as plain text, but would render a description as Markdown.
		all = append(all, header("X-Rate-Budget", "The budget to spend from", slices.Sorted(slices.Values(budgets))...))
	}
	return append(all,
		header("X-Rate-Tenant", "Whom the call is for: any name"),
		header("X-Max-Wait", "Refuse the call if it would wait longer than this, such as 3s"),
		header("X-Riot-Token-Index", "Which key to use, from 0"))
}

func describeOperation(op route.Operation, headers []parameter) operation {
	api, name, _ := strings.Cut(op.Name, ".")
	contract := spec.Operations[op.Name]
	o := operation{
		ID: op.Name, Summary: name, Tags: []string{api},
		Parameters: []parameter{{Name: "region", In: "path", Required: true, Schema: schema{spec.String, contract.Regions}}},
		Security:   json.RawMessage(keySecurityJSON),
		Responses:  json.RawMessage(responsesJSON),
	}
	for _, p := range contract.Parameters {
		o.Parameters = append(o.Parameters, parameter{Name: p.Name, In: p.In, Required: p.Required, Schema: schema{p.Type.Kind, p.Type.Enum}})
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
