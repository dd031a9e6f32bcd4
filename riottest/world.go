package riottest

import (
	"hash/crc32"
	"math"
	"strconv"
	"strings"
	"time"
)

// Who played which match is arithmetic, so nothing needs storing. A player is a
// number of nine digits, and plays one match in each round. Each round picks one
// digit, and the ten players who differ only in that digit share a match.
const (
	playerDigits = 9
	playerCount  = 1_000_000_000
	seats        = 10
	rounds       = 120

	matchesPerRound = playerCount / seats
	matchPrefix     = "EUW1_"
)

type player int64

// playerFor picks a player for any text, and always the same one.
func playerFor(text string) player {
	return player(crc32.ChecksumIEEE([]byte(text)) % playerCount)
}

// parsePlayer is the inverse of player.String.
func parsePlayer(digits string) (p player, ok bool) {
	n, err := strconv.ParseUint(digits, 10, 32)
	return player(n), err == nil && len(digits) == playerDigits
}

func (p player) String() string {
	return strconv.FormatInt(playerCount+int64(p), 10)[1:] // the leading 1 keeps the zeros
}

// match returns what p played in a round. The match's number is the round
// followed by the eight digits that its players have in common.
func (p player) match(round int) match {
	unit := seatUnit(round)
	above, below := int64(p)/unit/seats, int64(p)%unit
	return match(int64(round)*matchesPerRound + above*unit + below)
}

// seatUnit is the place value of the digit that a round picks.
func seatUnit(round int) int64 { return int64(math.Pow10(round % playerDigits)) }

type match int64

// matchFor accepts any ID, as tests make up their own.
func matchFor(id string) match {
	_, digits, _ := strings.Cut(id, "_")
	if n, err := strconv.ParseUint(digits, 10, 63); err == nil {
		return match(n)
	}
	return playerFor(id).match(0)
}

func (m match) id() string { return matchPrefix + strconv.FormatInt(int64(m), 10) }

func (m match) round() int { return int(m / matchesPerRound % rounds) }

// player returns who had a seat, from 0 to 9.
func (m match) player(seat int) player {
	unit := seatUnit(m.round())
	common := int64(m % matchesPerRound)
	above, below := common/unit, common%unit
	return player((above*seats+int64(seat))*unit + below)
}

// age is how long before the gateway was made the match began. Rounds are an hour apart.
func (m match) age() time.Duration { return time.Duration(rounds-m.round()) * time.Hour }
