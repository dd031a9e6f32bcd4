// Package spec holds what Riot's OpenAPI file says about each operation beyond
// its route: where it is served, what it takes and what it returns.
//
// It is apart from package route so that a program which only limits requests
// does not carry this data.
package spec

// An Operation is the contract of one of Riot's methods.
type Operation struct {
	// Regions are the routing values that serve it.
	Regions []string
	// Parameters are those of the path and of the query.
	Parameters []Parameter
	// Body and Reply are nil if the request or the reply has no content.
	Body, Reply *Type
}

// A Parameter is one value in a request's URL.
type Parameter struct {
	Name string
	// In is "path" or "query".
	In       string
	Required bool
	Type     *Type
}

// A Type is the shape of a JSON value.
type Type struct {
	Kind Kind
	// Enum lists the values that a String may have. Empty means any.
	Enum []string
	// Item is the type of an Array's elements.
	Item *Type
	// Required and Optional are an Object's fields. An object that serves as a map has neither.
	Required, Optional []Field
}

// A Field is one member of an object.
type Field struct {
	Name string
	Type *Type
}

// A Kind is one of JSON Schema's types, under its name there.
type Kind string

// The kinds that Riot uses.
const (
	Array   Kind = "array"
	Boolean Kind = "boolean"
	Integer Kind = "integer"
	Number  Kind = "number"
	Object  Kind = "object"
	String  Kind = "string"
)

// These keep the generated table short.
var (
	boolean = &Type{Kind: Boolean}
	integer = &Type{Kind: Integer}
	number  = &Type{Kind: Number}
	object  = &Type{Kind: Object}
	text    = &Type{Kind: String}
)

func arrayOf(item *Type) *Type { return &Type{Kind: Array, Item: item} }

func oneOf(values ...string) *Type { return &Type{Kind: String, Enum: values} }
