// Package route names a request's host, game and operation.
package route

//go:generate go run ./gen -spec=$RIOT_OPENAPI

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// An Operation is one of Riot's methods: a verb and a path template.
type Operation struct {
	Name, Verb, Path string
	Query            []string
	RSO              bool
}

// A Route is what a verb and a path ask for.
type Route struct {
	// Operation is Riot's name for a listed operation, and otherwise the verb
	// and the folded path.
	Operation string
	// Index is the operation's place in Table, or Unlisted.
	Index int
	// Game is empty under /riot, which belongs to no game.
	Game string
	// PlayerID is the path's encrypted ID, if it has one.
	PlayerID string
}

// Unlisted is the Index of an operation that Table lacks.
const Unlisted = -1

// Find returns the route of a request.
func Find(verb string, u *url.URL) Route {
	verb = cmp.Or(verb, http.MethodGet)
	path := u.Path
	if u.RawPath != "" {
		path = u.EscapedPath() // an escaped slash stays in its segment
	}
	path = strings.Trim(path, "/")
	if route, id := tree.find(verb, path); route != nil {
		return Route{route.Operation, route.Index, route.Game, id}
	}
	return fold(verb, path)
}

// node is one path segment of the listed operations.
type node struct {
	segment    string
	literals   []*node
	parameter  *node
	isPlayerID bool
	routes     []Route
}

var tree = grow()

func grow() *node {
	root := &node{}
	for i, op := range Table {
		n, path := root, strings.Trim(op.Path, "/")
		for segment := range strings.SplitSeq(path, "/") {
			n = n.child(segment)
		}
		route := Route{Operation: op.Name, Index: i, Game: game(path)}
		if strings.Contains(path, "/tft/") { // TFT's spectator API lives under /lol
			route.Game = "tft"
		}
		n.routes = append(n.routes, route)
	}
	return root
}

func (n *node) child(segment string) *node {
	if strings.HasPrefix(segment, "{") {
		if n.parameter == nil {
			n.parameter = &node{isPlayerID: strings.Contains(strings.ToLower(segment), "puuid")}
		}
		return n.parameter
	}
	if i := slices.IndexFunc(n.literals, func(c *node) bool { return c.segment == segment }); i >= 0 {
		return n.literals[i]
	}
	c := &node{segment: segment}
	n.literals = append(n.literals, c)
	return c
}

// find prefers a literal segment to a parameter.
func (n *node) find(verb, path string) (route *Route, playerID string) {
	if path == "" {
		for i := range n.routes {
			if Table[n.routes[i].Index].Verb == verb {
				return &n.routes[i], ""
			}
		}
		return nil, ""
	}
	segment, rest, _ := strings.Cut(path, "/")
	for _, c := range n.literals {
		if c.segment == segment {
			if route, playerID = c.find(verb, rest); route != nil {
				return route, playerID
			}
		}
	}
	if n.parameter == nil {
		return nil, ""
	}
	route, playerID = n.parameter.find(verb, rest)
	if n.parameter.isPlayerID {
		playerID = segment
	}
	return route, playerID
}

func game(path string) string {
	first, _, _ := strings.Cut(path, "/")
	if first == "riot" || !IsLabel(first) {
		return ""
	}
	return first
}
