package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/riotlimit/riotlimit/internal/route"
)

// swaggerPage returns the document that the page loads.
func swaggerPage(t *testing.T, budgets []string, demo bool) (doc document) {
	t.Helper()
	w := httptest.NewRecorder()
	swagger(budgets, demo).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/openapi.json", nil))
	if err := json.Unmarshal(w.Body.Bytes(), &doc); err != nil {
		t.Fatal(err)
	}
	return doc
}

// formOf returns an operation's inputs, each as its name, a star if it is required, and any choices.
func formOf(op operation) (inputs []string) {
	for _, p := range op.Parameters {
		input := p.Name
		if p.Required {
			input += "*"
		}
		inputs = append(inputs, strings.Join(append([]string{input}, p.Schema.Enum...), " "))
	}
	return inputs
}

func TestSwaggerForm(t *testing.T) {
	doc := swaggerPage(t, []string{"site", "crawl"}, false)
	got := formOf(doc.Paths["/{region}/val/console/ranked/v1/leaderboards/by-act/{actId}"]["get"])
	want := []string{
		"region* ap eu na", "actId*", "platformType* playstation xbox", "startIndex", "size",
		"X-Priority high normal", "X-Rate-Budget crawl site", "X-Rate-Tenant", "X-Max-Wait", "X-Timeout", "X-Riot-Token-Index",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSwaggerRiotIDForm(t *testing.T) {
	got := formOf(swaggerPage(t, nil, false).Paths["/{region}/riot/account/v1/accounts/by-riot-id/{gameName}/{tagLine}"]["get"])
	want := []string{"gameName*", "tagLine*", "X-Riot-Game lol lor riftbound tft tournament val"}
	if !slices.Equal(got[1:4], want) {
		t.Errorf("got %q, want %q after the region", got, want)
	}
}

func TestSwaggerInputsAreInThePathsOrder(t *testing.T) {
	for path, verbs := range swaggerPage(t, nil, false).Paths {
		for _, op := range verbs {
			for i, name := range regexp.MustCompile(`{(\w+)}`).FindAllStringSubmatch(path, -1) {
				if op.Parameters[i].Name != name[1] {
					t.Errorf("%s has the form %q", path, formOf(op))
				}
			}
		}
	}
}

// Swagger UI sends nothing while a required drop-down has no value.
func TestSwaggerRequiredDropDownsStartWithAValue(t *testing.T) {
	for path, verbs := range swaggerPage(t, []string{"crawl"}, false).Paths {
		for _, op := range verbs {
			for _, p := range op.Parameters {
				if chosen := slices.Contains(p.Schema.Enum, p.Schema.Default); len(p.Schema.Enum) > 0 && chosen != p.Required {
					t.Errorf("%s: %s starts with %q", path, p.Name, p.Schema.Default)
				}
			}
		}
	}
}

func TestSwaggerCanCallEveryOperation(t *testing.T) {
	doc := swaggerPage(t, nil, false)
	for _, op := range route.Table {
		path := "/{region}" + op.Path
		shown := doc.Paths[path][strings.ToLower(op.Verb)]
		for _, p := range shown.Parameters {
			if p.In == "path" && p.Required {
				path = strings.Replace(path, "{"+p.Name+"}", "value", 1)
			}
		}
		if strings.Contains(path, "{") {
			t.Errorf("%s: no input fills %s", op.Name, path)
		}
		if hasBody := shown.RequestBody != nil; hasBody != (op.Verb != http.MethodGet) {
			t.Errorf("%s %s has the body %q", op.Verb, op.Name, shown.RequestBody)
		}
		if security := string(shown.Security); !strings.Contains(security, "relayToken") || strings.Contains(security, "rso") != op.RSO {
			t.Errorf("%s sends the credentials %s", op.Name, security)
		}
	}
}

func TestSwaggerExampleBodies(t *testing.T) {
	doc := swaggerPage(t, nil, false)
	for path, want := range map[string]string{
		"/{region}/lol/tournament/v5/providers": `{"region":"BR","url":"https://example.com/callback"}`,
		"/{region}/lol/tournament/v5/codes":     `{"enoughPlayers":false,"mapType":"SUMMONERS_RIFT","pickType":"BLIND_PICK","spectatorType":"NONE","teamSize":1}`,
	} {
		if got := string(doc.Paths[path]["post"].RequestBody); !strings.Contains(got, `"example":`+want) {
			t.Errorf("%s: got %s, want the example %s", path, got, want)
		}
	}
}

func TestSwaggerKeepsBudgetNamesOutOfMarkup(t *testing.T) {
	const name = `<img src=x> [link](x) "`
	status := func(budgets ...string) operation {
		return swaggerPage(t, budgets, false).Paths["/{region}/lol/status/v4/platform-data"]["get"]
	}
	op := status(name)
	if form := formOf(op); !slices.Contains(form, "X-Rate-Budget "+name) {
		t.Errorf("%q is not a choice in %q", name, form)
	}
	if slices.ContainsFunc(op.Parameters, func(p parameter) bool { return strings.Contains(p.Description, "<img") }) {
		t.Error("the name is in a description, which the page renders as Markdown")
	}
	if form := formOf(status()); slices.Contains(form, "X-Rate-Budget") {
		t.Errorf("without budgets, the form is %q", form)
	}
}

func TestSwaggerSaysWhenItIsTheDemo(t *testing.T) {
	for _, demo := range []bool{false, true} {
		if title := swaggerPage(t, nil, demo).Info["title"]; strings.Contains(title, "demo") != demo {
			t.Errorf("with demo %t, the title is %q", demo, title)
		}
	}
}

// A new version of Swagger UI could rename the class, and budget names would be markup again.
func TestSwaggerPluginNamesAClassOfSwaggerUI(t *testing.T) {
	for _, script := range []string{"/swagger-initializer.js", "/swagger-ui-bundle.js"} {
		w := httptest.NewRecorder()
		swagger(nil, false).ServeHTTP(w, httptest.NewRequest(http.MethodGet, script, nil))
		if !strings.Contains(w.Body.String(), `"parameter__enum"`) {
			t.Errorf("%s lacks the class parameter__enum", script)
		}
	}
}
