package main

import (
	"fmt"
	"strings"
)

// routeTable returns the source of route.Table.
func routeTable(doc document) string {
	var out strings.Builder
	out.WriteString("package route\n\n" +
		"// Table lists Riot's operations, from the OpenAPI file of MingweiSamuel/riotapi-schema.\n" +
		"var Table = []Operation{\n")
	for _, op := range doc.operations {
		out.WriteString(routeRow(op))
	}
	out.WriteString("}\n")
	return out.String()
}

func routeRow(op operation) string {
	fields := fmt.Sprintf("Name: %q, Verb: %q, Path: %q", op.OperationID, op.verb, op.path)
	var query []string
	for _, p := range op.Parameters {
		if p.In == "query" {
			query = append(query, p.Name)
		}
	}
	if query != nil {
		fields += fmt.Sprintf(", Query: %#v", query)
	}
	if len(op.Security) == 1 && op.Security[0]["rso"] != nil {
		fields += ", RSO: true"
	}
	return "{" + fields + "},\n"
}
