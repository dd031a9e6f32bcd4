package riottest

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// These tables give made-up values to the fields of any reply, by name. They cover
// what leads to other calls, and what typed clients read into enums or dates.

var texts = map[string]func(subject) string{
	"puuid":          subject.playerID,
	"captain":        subject.playerID,
	"gameName":       subject.gameName,
	"riotIdGameName": subject.gameName,
	"tagLine":        subject.tagLine,
	"riotIdTagline":  subject.tagLine,

	"matchId":             subject.matchID,
	"match_id":            subject.matchID,
	"game_start_time_utc": func(s subject) string { return s.began().UTC().Format(time.RFC3339) },
	"gameMode":            always("CLASSIC"),
	"gameType":            always("MATCHED_GAME"),
	"gameVersion":         always("16.1.1.1"),
	"platformId":          always("EUW1"),
	"teamId":              func(s subject) string { return cmp.Or(s.parameters["teamId"], bySide(s, "Blue", "Red")) },

	"leagueId":  parameter("leagueId", "fake"),
	"queue":     subject.queue,
	"queueType": subject.queue,
	"tier":      subject.tier,
	"rank":      parameter("division", "I"),
	"level":     always("GOLD"),

	"actId":   parameter("actId", "fake"),
	"code":    subject.tournamentCode,
	"game":    parameter("game", "fake"),
	"locales": always("en_US"),

	"activeShard": always("eu"),
	"region":      subject.region,
}

var integers = map[string]func(subject) int64{
	"summonerLevel": always[int64](30),
	"leaguePoints":  always[int64](50),
	"championId":    func(s subject) int64 { return s.number("championId", s.place()) },

	"gameId":              func(s subject) int64 { return int64(s.match) },
	"gameCreation":        subject.beganMillis,
	"gameStartMillis":     subject.beganMillis,
	"gameStartTime":       subject.beganMillis,
	"gameStartTimeMillis": subject.beganMillis,
	"gameStartTimestamp":  subject.beganMillis,
	"game_datetime":       subject.beganMillis,
	"gameEndTimestamp":    func(s subject) int64 { return s.began().Add(matchLength).UnixMilli() },
	"gameDuration":        always(int64(matchLength / time.Second)),
	"mapId":               always[int64](11),
	"queueId":             subject.queueID,
	"queue_id":            subject.queueID,
	"teamId":              func(s subject) int64 { return bySide[int64](s, 100, 200) },

	"leaderboardRank": subject.place,
	"participantId":   subject.place,
	"placement":       subject.place,
	"position":        subject.place,
	"rank":            subject.place,
}

var booleans = map[string]func(subject) bool{
	"win": subject.won,
	"won": subject.won,
}

const matchLength = 30 * time.Minute

func always[T any](value T) func(subject) T { return func(subject) T { return value } }

// parameter repeats what the request asked for.
func parameter(name, fallback string) func(subject) string {
	return func(s subject) string { return cmp.Or(s.parameters[name], fallback) }
}

func bySide[T any](s subject, winners, losers T) T {
	if s.won() {
		return winners
	}
	return losers
}

func (s subject) won() bool    { return s.index < seats/2 }
func (s subject) place() int64 { return int64(s.index + 1) }

func (s subject) began() time.Time   { return s.made.Add(-s.match.age()) }
func (s subject) beganMillis() int64 { return s.began().UnixMilli() }

func (s subject) playerID() string {
	if s.puuid != "" {
		return s.puuid
	}
	return s.roster.puuid(s.mark, s.player)
}

func (s subject) gameName() string {
	return cmp.Or(s.parameters["gameName"], s.roster.riotID(s.player).gameName)
}

func (s subject) tagLine() string {
	return cmp.Or(s.parameters["tagLine"], s.roster.riotID(s.player).tagLine)
}

func (s subject) matchID() string { return cmp.Or(s.parameters["matchId"], s.match.id()) }

func (s subject) tournamentCode() string {
	return cmp.Or(s.parameters["tournamentCode"], "FAKE-"+strconv.Itoa(s.index+1))
}

func (s subject) isTFT() bool { return strings.Contains(s.operation, "tft-") }

func (s subject) queue() string {
	if s.isTFT() {
		return cmp.Or(s.parameters["queue"], "RANKED_TFT")
	}
	return cmp.Or(s.parameters["queue"], "RANKED_SOLO_5x5")
}

// queueID is Riot's number for the game's ranked queue.
func (s subject) queueID() int64 {
	if s.isTFT() {
		return 1100
	}
	return 420
}

// region is a routing value for an account, and has Riot's other spelling in tournaments.
func (s subject) region() string {
	if methodOf(s.operation) == "getActiveRegion" {
		return "euw1"
	}
	return "EUW"
}

var apexTiers = map[string]string{
	"getChallengerLeague":  "CHALLENGER",
	"getGrandmasterLeague": "GRANDMASTER",
	"getMasterLeague":      "MASTER",
}

func (s subject) tier() string {
	return cmp.Or(s.parameters["tier"], apexTiers[methodOf(s.operation)], "GOLD")
}
