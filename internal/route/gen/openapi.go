package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// These are the parts of the OpenAPI file that the tables need.
type (
	document struct {
		operations []operation // sorted by path
		schemas    map[string]*schema
	}
	operation struct {
		verb, path  string
		OperationID string
		Regions     []string `json:"x-platforms-available"`
		Parameters  []parameter
		Security    []map[string][]string
		RequestBody message
		Responses   map[string]message
	}
	parameter struct {
		Name, In string
		Required bool
		Schema   *schema
	}
	message struct {
		Content map[string]struct{ Schema *schema }
	}
	schema struct {
		Ref        string `json:"$ref"`
		Type       string
		Enum       []json.RawMessage // strings or numbers
		Items      *schema
		Properties map[string]*schema
		Required   []string
	}
)

// schema returns nil if the message has no JSON content.
func (m message) schema() *schema { return m.Content["application/json"].Schema }

func parse(data []byte) (document, error) {
	var file struct {
		// A path's entries are operations and vendor extensions of any shape.
		Paths      map[string]map[string]json.RawMessage
		Components struct{ Schemas map[string]*schema }
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return document{}, err
	}
	if len(file.Paths) == 0 {
		return document{}, errors.New("it lists no paths")
	}
	doc := document{schemas: file.Components.Schemas}
	for _, path := range slices.Sorted(maps.Keys(file.Paths)) {
		for _, verb := range []string{"get", "post", "put", "patch", "delete"} {
			raw, listed := file.Paths[path][verb]
			if !listed {
				continue
			}
			op := operation{verb: strings.ToUpper(verb), path: path}
			if err := json.Unmarshal(raw, &op); err != nil {
				return document{}, fmt.Errorf("%s %s: %w", verb, path, err)
			}
			doc.operations = append(doc.operations, op)
		}
	}
	return doc, nil
}
