package riottest

import (
	"math"

	"github.com/riotlimit/riotlimit/internal/spec"
)

// An array says what the elements of a reply's array are about.
type array struct {
	elements func(subject) []subject
	// itemName is the field name whose value an element takes, if it is not an object.
	itemName string
}

// arrays are by field name. Any other array has one element.
var arrays = map[string]array{
	"participants": {players, "puuid"},
	"players":      {players, "puuid"},
	"entries":      {players, "puuid"},
	"teams":        {teams, "teamId"},
	"matchIds":     {matches, "matchId"},
	"history":      {matches, "matchId"},
	"codes":        {codes, "code"},
	"coaches":      {elements: none},
	"incidents":    {elements: none},
	"maintenances": {elements: none},
}

func arrayFor(f spec.Field) (a array, ok bool) {
	if f.Type.Kind != spec.Array {
		return array{}, false
	}
	if f.Name == "participants" && f.Type.Item.Kind == spec.Object {
		return array{elements: playersInDetail}, true
	}
	a, ok = arrays[f.Name]
	return a, ok
}

// replyNames gives a field name to the methods whose whole reply is an array.
var replyNames = map[string]string{
	"createTournamentCode":     "codes",
	"getChallengeLeaderboards": "entries",
	"getLeagueEntries":         "entries",
	"getTopRatedLadder":        "entries",
	"getMatchIds":              "matchIds",
	"getMatchIdsByPUUID":       "matchIds",
}

// players are those of the subject's match. They also make up a ladder, which has one page.
func players(s subject) []subject {
	if s.number("page", 1) > 1 {
		return nil
	}
	all := make([]subject, seats)
	for seat := range all {
		all[seat] = subject{call: s.call, player: s.match.player(seat), match: s.match, index: seat}
	}
	return page(all, s.number("startIndex", 0), s.number("size", s.number("limit", seats)))
}

// playersInDetail keeps only the first player of a match with a short ID, such as
// EUW1_1. Load tests ask for those without end, and each player takes 2 kB.
func playersInDetail(s subject) []subject {
	const firstLongID = 1_000_000
	if s.match < firstLongID {
		return players(s)[:1]
	}
	return players(s)
}

// teams are the first player of each side.
func teams(s subject) []subject {
	all := players(s)
	return []subject{all[0], all[seats/2]}
}

// matches are those of the subject's player, newest first.
func matches(s subject) []subject {
	const usualCount, largestCount = 20, 100
	from, until := s.number("startTime", math.MinInt64), s.number("endTime", math.MaxInt64)
	all := make([]subject, 0, rounds)
	for round := rounds - 1; round >= 0; round-- {
		s.match = s.player.match(round)
		if began := s.began().Unix(); from <= began && began < until {
			all = append(all, s)
		}
	}
	return page(all, s.number("start", 0), min(s.number("count", usualCount), largestCount))
}

func codes(s subject) []subject {
	const largestCount = 1000
	all := make([]subject, clamp(s.number("count", 1), largestCount))
	for i := range all {
		s.index = i
		all[i] = s
	}
	return all
}

func none(subject) []subject { return nil }

func page(all []subject, start, count int64) []subject {
	rest := all[clamp(start, len(all)):]
	return rest[:clamp(count, len(rest))]
}

func clamp(n int64, most int) int64 { return min(max(n, 0), int64(most)) }
