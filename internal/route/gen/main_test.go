package main

import (
	"strings"
	"testing"
)

const openAPI = `{
"paths": {"/a/{id}": {"x-endpoint": "a",
	"get": {"operationId": "a.get", "x-platforms-available": ["kr", "ru"], "description": "Riot's words",
		"parameters": [
			{"name": "id", "in": "path", "required": true, "schema": {"type": "string", "enum": ["x", "y"]}},
			{"name": "n", "in": "query", "schema": {"type": "integer", "enum": [0, 1]}}],
		"responses": {"200": {"content": {"application/json": {"schema":
			{"type": "array", "items": {"$ref": "#/components/schemas/a-v1.Dto"}}}}}}},
	"post": {"operationId": "a.post", "x-platforms-available": ["kr", "ru"], "security": [{"rso": []}],
		"requestBody": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/a-v1.Dto"}}}}}}},
"components": {"schemas": {"a-v1.Dto": {"type": "object", "required": ["name"],
	"properties": {"name": {"type": "string", "description": "Riot's words"}, "won": {"type": "boolean"}}}}}}`

func TestTables(t *testing.T) {
	files, err := generate([]byte(openAPI))
	if err != nil {
		t.Fatal(err)
	}
	for name, lines := range map[string][]string{
		"table.go": {
			`{Name: "a.get", Verb: "GET", Path: "/a/{id}", Query: []string{"n"}},`,
			`{Name: "a.post", Verb: "POST", Path: "/a/{id}", RSO: true},`,
		},
		"../spec/table.go": {
			`{Regions: regions0, Parameters: []Parameter{{"id", "path", true, oneOf("x", "y")}, {"n", "query", false, integer}}, Reply: arrayOf(av1Dto)},`,
			`"a.post": {Regions: regions0, Body: av1Dto},`,
			`var regions0 = []string{"kr", "ru"}`,
			`var av1Dto = &Type{Kind: Object, Required: []Field{{"name", text}}, Optional: []Field{{"won", boolean}}}`,
		},
	} {
		source := string(files[name])
		for _, line := range lines {
			if !strings.Contains(source, line) {
				t.Errorf("%s lacks\n%s\nin\n%s", name, line, source)
			}
		}
		if strings.Contains(source, "Riot's words") {
			t.Errorf("%s repeats a description", name)
		}
	}
}

func TestUnusableFileIsRefused(t *testing.T) {
	for want, file := range map[string]string{
		"no paths":             `{}`,
		"a.get has no regions": strings.ReplaceAll(openAPI, "x-platforms-available", "x-renamed"),
		`unknown type "null"`:  strings.ReplaceAll(openAPI, `"boolean"`, `"null"`),
		"schema is missing":    strings.ReplaceAll(openAPI, "schemas/a-v1.Dto", "schemas/a-v1.Gone"),
	} {
		if _, err := generate([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}
