package riottest

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

// A PUUID is the key's mark, the player's number and padding.
const (
	puuidPrefix = "fake-"
	markLength  = len(puuidPrefix) + 9
	puuidLength = 78
)

var puuidPadding = strings.Repeat("x", puuidLength-markLength-playerDigits)

// keyMark begins each PUUID that a key issues. Every key is its own application
// here, so it cannot read the PUUIDs of another.
func keyMark(key string) string {
	sum := sha256.Sum256([]byte(key))
	return (puuidPrefix + hex.EncodeToString(sum[:5]))[:markLength]
}

// rsoMark is that of RSO calls, which carry no key. Every key can read their PUUIDs.
var rsoMark = keyMark("")

func issuedByFake(puuid string) bool {
	return len(puuid) == puuidLength && strings.HasPrefix(puuid, puuidPrefix)
}

func canDecrypt(mark, puuid string) bool {
	return !issuedByFake(puuid) || strings.HasPrefix(puuid, mark) || strings.HasPrefix(puuid, rsoMark)
}

type riotID struct{ gameName, tagLine string }

// The Riot ID of a player whom nobody has looked up is "Player 123456789#FAKE".
const (
	defaultNamePrefix = "Player "
	defaultTagLine    = "FAKE"
)

// A roster maps IDs to players and back. It remembers the IDs that callers bring,
// such as the PUUID "test", so that those appear in their players' matches.
type roster struct {
	puuids  *lru.Cache[player, string]
	riotIDs *lru.Cache[player, riotID]
}

func newRoster() roster {
	const size = 1000
	puuids, _ := lru.New[player, string](size) // it fails only for a size below 1
	riotIDs, _ := lru.New[player, riotID](size)
	return roster{puuids, riotIDs}
}

func (r roster) byPUUID(mark, puuid string) player {
	p := playerFor(puuid)
	if issuedByFake(puuid) {
		if numbered, ok := parsePlayer(puuid[markLength:][:playerDigits]); ok {
			p = numbered
		}
	}
	if puuid != issue(mark, p) {
		r.puuids.Add(p, puuid)
	}
	return p
}

func (r roster) byRiotID(id riotID) player {
	digits, hasPrefix := strings.CutPrefix(id.gameName, defaultNamePrefix)
	if p, ok := parsePlayer(digits); ok && hasPrefix && id.tagLine == defaultTagLine {
		return p
	}
	p := playerFor(strings.ToLower(id.gameName + "#" + id.tagLine))
	r.riotIDs.Add(p, id)
	return p
}

func (r roster) puuid(mark string, p player) string {
	if brought, ok := r.puuids.Get(p); ok {
		return brought
	}
	return issue(mark, p)
}

func (r roster) riotID(p player) riotID {
	if brought, ok := r.riotIDs.Get(p); ok {
		return brought
	}
	return riotID{defaultNamePrefix + p.String(), defaultTagLine}
}

func issue(mark string, p player) string { return mark + p.String() + puuidPadding }
