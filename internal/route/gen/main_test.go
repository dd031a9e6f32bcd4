package main

import (
	"strings"
	"testing"
)

func TestTable(t *testing.T) {
	source, err := table([]byte(`{"paths": {"/a/{id}": {"x-endpoint": "a",
		"get": {"operationId": "a.get", "parameters": [{"name": "id", "in": "path"}, {"name": "n", "in": "query"}]},
		"post": {"operationId": "a.post", "security": [{"rso": []}]}}}}`))
	const want = `	{Name: "a.get", Verb: "GET", Path: "/a/{id}", Query: []string{"n"}},
	{Name: "a.post", Verb: "POST", Path: "/a/{id}", RSO: true},
}`
	if err != nil || !strings.Contains(string(source), want) {
		t.Errorf("got %v and\n%s\nwant the rows\n%s", err, source, want)
	}
	if _, err := table([]byte(`{}`)); err == nil {
		t.Error("a file without paths would empty the table")
	}
}
