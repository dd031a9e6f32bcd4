package riottest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/riotlimit/riotlimit/internal/route"
)

const jsonType = "application/json;charset=utf-8"

// A service answers each of Riot's operations with made-up data.
type service struct {
	roster roster
	made   time.Time // every match was played before it
}

// A call is what one request asks of the service.
type call struct {
	service
	operation  string
	mark       string
	parameters map[string]string
}

// A subject is what a reply, or one element of an array in it, is about.
type subject struct {
	*call
	player player
	// puuid is set if the request's path named the player.
	puuid string
	match match
	// index is the element's place in its array. For a player that is their seat.
	index int
}

func (s service) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r, mark := route.Find(req.Method, req.URL), keyMark(keyOf(req))
	if !canDecrypt(mark, r.PlayerID) {
		writeError(w, http.StatusBadRequest, "Bad Request - Exception decrypting "+r.PlayerID)
		return
	}
	if hasBrokenJSON(req) {
		writeError(w, http.StatusBadRequest, "Bad Request - The body is not valid JSON")
		return
	}
	w.Header().Set("Content-Type", jsonType)
	if r.Index == route.Unlisted {
		_, _ = io.WriteString(w, "{}")
		return
	}
	c := &call{service: s, operation: r.Operation, mark: mark, parameters: parameters(route.Table[r.Index], req.URL)}
	about := subject{call: c, player: c.player(req, r.PlayerID), puuid: r.PlayerID}
	about.match = about.player.match(rounds - 1)
	if id, ok := c.parameters["matchId"]; ok {
		about.match = matchFor(id)
	}
	writeReply(w, about)
}

// hasBrokenJSON lets an empty body pass, so that a test need not make one up.
func hasBrokenJSON(req *http.Request) bool {
	body, _ := io.ReadAll(req.Body) // the gateway has put it in memory
	return len(body) > 0 && !json.Valid(body)
}

// player returns whom a request is about.
func (c *call) player(req *http.Request, puuid string) player {
	switch {
	case puuid != "":
		return c.roster.byPUUID(c.mark, puuid)
	case c.parameters["gameName"] != "":
		return c.roster.byRiotID(riotID{c.parameters["gameName"], c.parameters["tagLine"]})
	case c.mark == rsoMark:
		return playerFor(req.Header.Get("Authorization"))
	}
	return playerFor(req.URL.Path) // so that each ladder has players of its own
}

// number returns a parameter's value, or fallback if it is absent or not a number.
func (c *call) number(name string, fallback int64) int64 {
	n, err := strconv.ParseInt(c.parameters[name], 10, 64)
	if err != nil {
		return fallback
	}
	return n
}

// parameters returns the values that u gives to the operation's path and query parameters.
func parameters(op route.Operation, u *url.URL) map[string]string {
	values := map[string]string{}
	path := strings.TrimLeft(u.EscapedPath(), "/")
	for pattern := range strings.SplitSeq(op.Path[1:], "/") {
		var segment string
		segment, path, _ = strings.Cut(path, "/")
		if strings.HasPrefix(pattern, "{") {
			values[strings.Trim(pattern, "{}")], _ = url.PathUnescape(segment) // EscapedPath is always valid
		}
	}
	query := u.Query()
	for _, name := range op.Query {
		if query.Get(name) != "" {
			values[name] = query.Get(name)
		}
	}
	return values
}

func writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	quoted, _ := json.Marshal(message) // a string always encodes
	_, _ = fmt.Fprintf(w, `{"status":{"message":%s,"status_code":%d}}`, quoted, status)
}
