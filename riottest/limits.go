package riottest

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/riotlimit/riotlimit/internal/route"
)

type limit struct{ most, seconds int }

// limits keeps the order that it was written in, as Riot's headers do.
type limits []limit

func parseLimits(text string) (limits, error) {
	var all limits
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		most, seconds, _ := strings.Cut(pair, ":")
		var l limit
		l.most, _ = strconv.Atoi(most)
		l.seconds, _ = strconv.Atoi(seconds)
		if l.most < 1 || l.seconds < 1 {
			return nil, fmt.Errorf(`riottest: want a limit such as "20:1,100:120", not %q`, text)
		}
		all = append(all, l)
	}
	return all, nil
}

// usualLimits are those reported for a personal key in November 2026.
var usualLimits = map[string]limits{
	"*":                               {{20000, 10}, {1200000, 600}},
	"account-v1.getByPuuid":           {{1000, 60}},
	"account-v1.getByRiotId":          {{1000, 60}},
	"clash-v1.getTeamById":            {{200, 60}},
	"clash-v1.getTournamentById":      {{10, 60}},
	"clash-v1.getTournamentByTeam":    {{200, 60}},
	"clash-v1.getTournaments":         {{10, 60}},
	"league-v4.getChallengerLeague":   {{30, 10}, {500, 600}},
	"league-v4.getGrandmasterLeague":  {{30, 10}, {500, 600}},
	"league-v4.getLeagueEntries":      {{50, 10}},
	"league-v4.getMasterLeague":       {{30, 10}, {500, 600}},
	"lor-match-v1.getMatch":           {{100, 3600}},
	"lor-match-v1.getMatchIdsByPUUID": {{200, 3600}},
	"match-v5.getMatch":               {{2000, 10}},
	"match-v5.getMatchIdsByPUUID":     {{2000, 10}},
	"match-v5.getTimeline":            {{2000, 10}},
	"summoner-v4.getByPUUID":          {{1600, 60}},
}

// knownOperation catches a misspelt name, which would otherwise do nothing.
func knownOperation(name string) bool {
	return name == "*" || strings.Contains(name, " /") ||
		slices.ContainsFunc(route.Table, func(op route.Operation) bool { return op.Name == name })
}

func (g *Gateway) appLimitsLocked(key string) limits {
	if own, listed := g.keys[key]; listed || key == "" {
		return own
	}
	return g.keys["*"]
}

func (g *Gateway) methodLimitsLocked(operation string) limits {
	for _, l := range []limits{g.methods[operation], g.methods["*"], usualLimits[operation]} {
		if l != nil {
			return l
		}
	}
	return usualLimits["*"]
}

type meterID struct {
	key, host, operation string
	seconds              int
}

// A meter counts the requests of one window.
type meter struct {
	count  int
	opened time.Time   // of a fixed window
	hits   []time.Time // of a rolling one
}

// hit counts a request, and returns when one more would fit within most.
func (m *meter) hit(now time.Time, l limit, rolling bool) (freeAt time.Time) {
	span := time.Duration(l.seconds) * time.Second
	if rolling {
		for len(m.hits) > 0 && !now.Before(m.hits[0].Add(span)) {
			m.hits = m.hits[1:]
		}
		m.hits = append(m.hits, now)
		m.count = len(m.hits)
		return m.hits[max(m.count-l.most, 0)].Add(span)
	}
	if m.count == 0 || !now.Before(m.opened.Add(span)) {
		m.count, m.opened = 0, now
	}
	m.count++
	return m.opened.Add(span)
}

// countLocked counts a request in every window, refused or not, as Riot does.
// It writes the headers, and reports whether the request is within the limits.
func (g *Gateway) countLocked(a Arrival, h http.Header) bool {
	var wait time.Duration
	scope := func(header, limitType, operation string, all limits) {
		var advertised, counts []string
		for _, l := range all {
			id := meterID{a.Key, a.Host, operation, l.seconds}
			if g.meters[id] == nil {
				g.meters[id] = &meter{}
			}
			m := g.meters[id]
			if left := m.hit(a.At, l, g.config.Rolling).Sub(a.At); m.count > l.most && left > wait {
				wait = left
				h.Set("X-Rate-Limit-Type", limitType)
				h.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
			}
			span := ":" + strconv.Itoa(l.seconds)
			advertised, counts = append(advertised, strconv.Itoa(l.most)+span), append(counts, strconv.Itoa(m.count)+span)
		}
		if all != nil {
			h.Set(header, strings.Join(advertised, ","))
			h.Set(header+"-Count", strings.Join(counts, ","))
		}
	}
	scope("X-App-Rate-Limit", "application", "", g.appLimitsLocked(a.Key))
	scope("X-Method-Rate-Limit", "method", a.Operation, g.methodLimitsLocked(a.Operation))
	return wait == 0
}
