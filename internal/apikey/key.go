// Package apikey holds API keys without showing them, and knows which of them
// may serve a request.
package apikey

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"sync/atomic"
)

// An ID is a hash of a key. It names the key wherever state is kept.
type ID [16]byte

// A Key is one API key. Printing it, however deeply, does not show the secret.
type Key struct {
	ID ID
	// Label names the key in logs and metrics.
	Label string

	secret  func() string // a closure, which reflection cannot see into
	alone   []*Key        // just this key, so that choosing it allocates nothing
	bench   bench
	retired atomic.Bool
}

// Stand-ins for requests that have no key.
var (
	// Bearer is shared by all RSO requests, as their method limits are.
	Bearer = newKey(ID{0: 1}, "rso", "")
	// None serves requests that leave it to a proxy to add the key.
	None = newKey(ID{}, "none", "")
)

// New returns the key for a secret.
func New(secret string) *Key {
	id := idOf(secret)
	return newKey(id, "key-"+hex.EncodeToString(id[:4]), secret)
}

func idOf(secret string) ID {
	sum := sha256.Sum256([]byte(secret))
	return ID(sum[:])
}

func newKey(id ID, label, secret string) *Key {
	k := &Key{ID: id, Label: label, secret: func() string { return secret }}
	k.alone = []*Key{k}
	return k
}

// Secret returns what Riot expects in X-Riot-Token.
func (k *Key) Secret() string { return k.secret() }

// Retired reports whether the key has been taken off its ring.
func (k *Key) Retired() bool { return k.retired.Load() }

// trim removes what surrounds a key when people paste or save it.
func trim(typed string) string {
	return strings.Trim(typed, " \t\r\n\"'`“”‘’\u00a0\u200b\ufeff")
}

// Clean returns a key as it was meant. Its errors do not repeat the key.
func Clean(typed string) (string, error) {
	secret := trim(typed)
	switch {
	case secret == "":
		return "", errors.New("the key is empty")
	case strings.Contains(secret, ","):
		return "", errors.New("the key holds a comma: split a list with ParseKeys, and pool it with WithKeyPool")
	case strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		return "", errors.New("the key holds a space, a quote or a character that is not printable ASCII")
	}
	return secret, nil
}

// Split returns the items of a list that commas, semicolons or line ends
// separate, without the empty ones.
func Split(list string) []string {
	var items []string
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune(",;\r\n", r) }) {
		if item = trim(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
