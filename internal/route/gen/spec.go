package main

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// A specWriter writes the rows of spec.Operations, and collects the variables that they refer to.
type specWriter struct {
	schemas map[string]*schema
	regions []string          // the source of each distinct list
	types   map[string]string // the source of each named type, by its variable
	errs    []error
}

// specTable returns the source of spec.Operations.
func specTable(doc document) (string, error) {
	w := specWriter{schemas: doc.schemas, types: map[string]string{}}
	var out strings.Builder
	out.WriteString("package spec\n\n" +
		"// Operations has an entry for each name in route.Table, from the OpenAPI file of MingweiSamuel/riotapi-schema.\n" +
		"var Operations = map[string]Operation{\n")
	for _, op := range doc.operations {
		out.WriteString(w.row(op))
	}
	out.WriteString("}\n\n")
	for i, source := range w.regions {
		fmt.Fprintf(&out, "var regions%d = %s\n", i, source)
	}
	out.WriteString("\n")
	for _, name := range slices.Sorted(maps.Keys(w.types)) {
		fmt.Fprintf(&out, "var %s = %s\n", name, w.types[name])
	}
	return out.String(), errors.Join(w.errs...)
}

func (w *specWriter) row(op operation) string {
	if len(op.Regions) == 0 {
		w.errs = append(w.errs, fmt.Errorf("%s has no regions", op.OperationID))
	}
	fields := "Regions: " + w.regionList(op.Regions)
	var parameters []string
	for _, p := range op.Parameters {
		if p.In == "path" || p.In == "query" {
			parameters = append(parameters, fmt.Sprintf("{%q, %q, %t, %s}", p.Name, p.In, p.Required, w.typeOf(p.Schema)))
		}
	}
	if parameters != nil {
		fields += ", Parameters: []Parameter{" + strings.Join(parameters, ", ") + "}"
	}
	if body := op.RequestBody.schema(); body != nil {
		fields += ", Body: " + w.typeOf(body)
	}
	if reply := op.Responses["200"].schema(); reply != nil {
		fields += ", Reply: " + w.typeOf(reply)
	}
	return fmt.Sprintf("%q: {%s},\n", op.OperationID, fields)
}

// regionList returns the variable that holds regions. Most operations share one.
func (w *specWriter) regionList(regions []string) string {
	source := fmt.Sprintf("%#v", regions)
	if !slices.Contains(w.regions, source) {
		w.regions = append(w.regions, source)
	}
	return fmt.Sprint("regions", slices.Index(w.regions, source))
}

// typeOf returns an expression for the spec.Type of s.
func (w *specWriter) typeOf(s *schema) string {
	switch {
	case s == nil:
		w.errs = append(w.errs, errors.New("a schema is missing"))
		return ""
	case s.Ref != "":
		return w.namedType(path.Base(s.Ref))
	case s.Type == "array":
		return "arrayOf(" + w.typeOf(s.Items) + ")"
	case s.Type == "object" && len(s.Properties) > 0:
		return w.object(s)
	case s.Type == "string" && len(s.Enum) > 0:
		var values []string
		for _, quoted := range s.Enum {
			values = append(values, string(quoted))
		}
		return "oneOf(" + strings.Join(values, ", ") + ")"
	case s.Type == "string":
		return "text"
	case s.Type == "boolean", s.Type == "integer", s.Type == "number", s.Type == "object":
		return s.Type // package spec has a variable of each name
	}
	w.errs = append(w.errs, fmt.Errorf("a schema has the unknown type %q", s.Type))
	return ""
}

// namedType returns the variable for a schema such as "match-v5.MatchDto".
func (w *specWriter) namedType(name string) string {
	variable := strings.NewReplacer("-", "", ".", "").Replace(name)
	if _, seen := w.types[variable]; !seen {
		w.types[variable] = "" // ends the recursion if the schema refers to itself
		w.types[variable] = w.typeOf(w.schemas[name])
	}
	return variable
}

func (w *specWriter) object(s *schema) string {
	var required, optional []string
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		field := fmt.Sprintf("{%q, %s}", name, w.typeOf(s.Properties[name]))
		if slices.Contains(s.Required, name) {
			required = append(required, field)
		} else {
			optional = append(optional, field)
		}
	}
	fields := "Kind: Object"
	if required != nil {
		fields += ", Required: []Field{" + strings.Join(required, ", ") + "}"
	}
	if optional != nil {
		fields += ", Optional: []Field{" + strings.Join(optional, ", ") + "}"
	}
	return "&Type{" + fields + "}"
}
