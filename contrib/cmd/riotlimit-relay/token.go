package main

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
)

// Clients put RELAY_TOKEN in either place where they would put a Riot key. The
// library empties both before it sends a request on.
const (
	tokenHeader    = "X-Riot-Token"
	tokenParameter = "api_key"
)

// A relayToken is the value of RELAY_TOKEN. It is empty if the relay is open to all.
type relayToken string

func (t relayToken) check() error {
	if strings.ContainsFunc(string(t), func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("want printable ASCII with no spaces")
	}
	return nil
}

// admits reports whether req may spend the relay's keys.
func (t relayToken) admits(req *http.Request) bool {
	return t == "" || t.matches(req.Header.Get(tokenHeader)) || t.matches(req.URL.Query().Get(tokenParameter))
}

// isIn reports whether the token is the credential of an Authorization header.
func (t relayToken) isIn(authorization string) bool {
	words := strings.Fields(authorization)
	return len(words) > 0 && t.matches(words[len(words)-1])
}

// matches compares hashes, so that its running time tells nothing of the token, not even its length.
func (t relayToken) matches(given string) bool {
	want := sha256.Sum256([]byte(t))
	got := sha256.Sum256([]byte(given))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1
}
