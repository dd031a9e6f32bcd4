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

// A Route is what a verb and a path ask for.
type Route struct {
	*Kind
	// PlayerID is the path's encrypted ID, if it has one.
	PlayerID string
}

// A Kind is the part of a route that all calls of one operation share.
type Kind struct {
	// Operation is Riot's name for a listed operation, and otherwise the verb
	// and the folded path.
	Operation string
	// Index is the operation's place in Table, or Unlisted.
	Index int
	// Game is empty under /riot, which belongs to no game, and Tournament for the tournament routes.
	Game string
}

// None is the route of a request that is not for Riot.
var None = Route{Kind: &Kind{Index: Unlisted}}

// Tournament is the Game of League's tournament routes, which take a key of their
// own. Their stubs do not.
const Tournament = "tournament"

// TakesBearer reports whether the operation may be an RSO call, as any unlisted one may.
func (k *Kind) TakesBearer() bool { return k.Index == Unlisted || k.NeedsBearer() }

// NeedsBearer reports whether the operation is known to be an RSO call, which no key can serve.
func (k *Kind) NeedsBearer() bool { return k.Index != Unlisted && Table[k.Index].RSO }

// Unlisted is the Index of an operation that Table lacks.
const Unlisted = -1

// Find returns the route of a request.
func Find(verb string, u *url.URL) Route {
	verb = cmp.Or(verb, http.MethodGet)
	path := u.Path
	if u.RawPath != "" {
		path = u.EscapedPath() // an escaped slash stays in its segment
	}
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") {
		path = "/" + strings.TrimLeft(path, "/")
	}
	if kind, id := tree.find(verb, path); kind != nil {
		return Route{kind, id}
	}
	return fold(verb, strings.Trim(path, "/"))
}

// node is one step in the paths of the listed operations.
type node struct {
	segment    string
	literals   []*node
	parameter  *node
	isPlayerID bool
	kinds      []Kind
}

var tree = grow()

func grow() *node {
	root := &node{}
	for i, op := range Table {
		n, path := root, strings.Trim(op.Path, "/")
		for segment := range strings.SplitSeq(path, "/") {
			n = n.child(segment)
		}
		kind := Kind{Operation: op.Name, Index: i, Game: game(path)}
		if strings.Contains(path, "/tft/") { // TFT's spectator API lives under /lol
			kind.Game = "tft"
		}
		n.kinds = append(n.kinds, kind)
	}
	root.compress()
	return root
}

// compress joins runs of literals that offer no choice, such as "league/v4".
func (n *node) compress() {
	for _, c := range n.literals {
		for len(c.literals) == 1 && c.parameter == nil && c.kinds == nil {
			next := *c.literals[0]
			next.segment = c.segment + "/" + next.segment
			*c = next
		}
		c.compress()
	}
	if n.parameter != nil {
		n.parameter.compress()
	}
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

// find prefers a literal segment to a parameter. The path starts at a segment's slash.
func (n *node) find(verb, path string) (kind *Kind, playerID string) {
	if path == "" {
		for i := range n.kinds {
			if Table[n.kinds[i].Index].Verb == verb {
				return &n.kinds[i], ""
			}
		}
		return nil, ""
	}
	if path = path[1:]; path == "" {
		return n.find(verb, "") // a trailing slash
	}
	for _, c := range n.literals {
		end := len(c.segment)
		if path[0] == c.segment[0] && strings.HasPrefix(path, c.segment) && (len(path) == end || path[end] == '/') {
			if kind, playerID = c.find(verb, path[end:]); kind != nil {
				return kind, playerID
			}
		}
	}
	if n.parameter == nil {
		return nil, ""
	}
	segment, _, _ := strings.Cut(path, "/")
	kind, playerID = n.parameter.find(verb, path[len(segment):])
	if n.parameter.isPlayerID {
		playerID = segment
	}
	return kind, playerID
}

func game(path string) string {
	if strings.HasPrefix(path, "lol/tournament/") {
		return Tournament
	}
	first, _, _ := strings.Cut(path, "/")
	if first == "riot" || !IsLabel(first) {
		return ""
	}
	return first
}
