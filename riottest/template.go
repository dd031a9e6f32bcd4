package riottest

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/riotlimit/riotlimit/internal/spec"
)

// A template is a reply's JSON, worked out once, with gaps for what depends on the request.
type template struct {
	gaps []gap
	tail string // the text after the last gap
}

type gap struct {
	before string
	fill   func(*bytes.Buffer, subject)
}

var templates = sync.OnceValue(func() map[string]*template {
	all := map[string]*template{}
	for name, op := range spec.Operations {
		all[name] = &template{}
		if op.Reply != nil {
			all[name].add(spec.Field{Name: replyNames[methodOf(name)], Type: op.Reply})
		}
	}
	return all
})

// methodOf returns "getMatch" for "match-v5.getMatch".
func methodOf(operation string) string {
	_, method, _ := strings.Cut(operation, ".")
	return method
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func writeReply(w io.Writer, s subject) {
	out := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(out)
	out.Reset()
	templates()[s.operation].write(out, s)
	_, _ = out.WriteTo(w)
}

func (t *template) write(out *bytes.Buffer, s subject) {
	for _, g := range t.gaps {
		out.WriteString(g.before)
		g.fill(out, s)
	}
	out.WriteString(t.tail)
}

func (t *template) addGap(fill func(*bytes.Buffer, subject)) {
	t.gaps = append(t.gaps, gap{t.tail, fill})
	t.tail = ""
}

// add appends a field's value.
func (t *template) add(f spec.Field) {
	switch fill := filler(f); {
	case len(f.Type.Enum) > 0:
		t.tail += strconv.Quote(f.Type.Enum[0])
	case fill != nil:
		t.addGap(fill)
	case f.Type.Kind == spec.Object:
		t.addObject(f.Type)
	case f.Type.Kind == spec.Array:
		t.tail += "["
		t.add(spec.Field{Name: f.Name, Type: f.Type.Item})
		t.tail += "]"
	case f.Type.Kind == spec.String:
		t.tail += `"fake"`
	case f.Type.Kind == spec.Boolean:
		t.tail += "false"
	default:
		t.tail += "1"
	}
}

// addObject keeps replies small: it leaves out an optional field that would hold only a placeholder.
func (t *template) addObject(object *spec.Type) {
	fields := slices.Clone(object.Required)
	for _, f := range object.Optional {
		if filler(f) != nil {
			fields = append(fields, f)
		}
	}
	t.tail += "{"
	for i, f := range fields {
		if i > 0 {
			t.tail += ","
		}
		t.tail += strconv.Quote(f.Name) + ":"
		t.add(f)
	}
	t.tail += "}"
}

// filler returns what writes a field's value, or nil if the fake has none for that name and kind.
func filler(f spec.Field) func(*bytes.Buffer, subject) {
	if value, ok := texts[f.Name]; ok && f.Type.Kind == spec.String {
		return func(out *bytes.Buffer, s subject) {
			quoted, _ := json.Marshal(value(s)) // a string always encodes
			out.Write(quoted)
		}
	}
	if value, ok := integers[f.Name]; ok && f.Type.Kind == spec.Integer {
		return func(out *bytes.Buffer, s subject) { out.WriteString(strconv.FormatInt(value(s), 10)) }
	}
	if value, ok := booleans[f.Name]; ok && f.Type.Kind == spec.Boolean {
		return func(out *bytes.Buffer, s subject) { out.WriteString(strconv.FormatBool(value(s))) }
	}
	if a, ok := arrayFor(f); ok {
		return arrayFiller(a, f.Type.Item)
	}
	return nil
}

func arrayFiller(a array, itemType *spec.Type) func(*bytes.Buffer, subject) {
	var item template
	item.add(spec.Field{Name: a.itemName, Type: itemType})
	return func(out *bytes.Buffer, s subject) {
		out.WriteByte('[')
		for i, element := range a.elements(s) {
			if i > 0 {
				out.WriteByte(',')
			}
			item.write(out, element)
		}
		out.WriteByte(']')
	}
}
