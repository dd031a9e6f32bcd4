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
	limit
	rolling bool
	count   int
	opened  time.Time   // of a fixed window
	hits    []time.Time // of a rolling one
}

func (m *meter) span() time.Duration { return time.Duration(m.seconds) * time.Second }

// advance forgets the requests that no longer count.
func (m *meter) advance(now time.Time) {
	for len(m.hits) > 0 && !now.Before(m.hits[0].Add(m.span())) {
		m.hits = m.hits[1:]
		m.count--
	}
	if !m.rolling && (m.count == 0 || !now.Before(m.opened.Add(m.span()))) {
		m.count, m.opened = 0, now
	}
}

func (m *meter) hit(now time.Time) {
	m.count++
	if m.rolling {
		m.hits = append(m.hits, now)
	}
}

// freeAt returns when one more request will fit in a window that is full.
func (m *meter) freeAt() time.Time {
	if m.rolling {
		return m.hits[m.count-m.most].Add(m.span())
	}
	return m.opened.Add(m.span())
}

// metersLocked returns the meters that a request meets, in the order of their limits and brought up to its arrival.
func (g *Gateway) metersLocked(a Arrival) (app, method []*meter) {
	find := func(operation string, all limits) (meters []*meter) {
		for _, l := range all {
			id := meterID{a.Key, a.Host, operation, l.seconds}
			if g.meters[id] == nil {
				g.meters[id] = &meter{rolling: g.config.Rolling}
			}
			m := g.meters[id]
			m.limit = l
			m.advance(a.At)
			meters = append(meters, m)
		}
		return meters
	}
	return find("", g.appLimitsLocked(a.Key)), find(a.Operation, g.methodLimitsLocked(a.Operation))
}

// countLocked counts a request, writes the headers, and reports whether the request
// is within the limits. It passes the application's windows and then the method's,
// shortest first, and stops at one that is full unless refused requests count.
func (g *Gateway) countLocked(a Arrival, h http.Header) bool {
	var wait time.Duration
	scope := func(header, limitType string, meters []*meter) {
		for _, m := range slices.SortedFunc(slices.Values(meters), func(a, b *meter) int { return a.seconds - b.seconds }) {
			if wait > 0 && !g.config.CountsRefused {
				break
			}
			full := m.count >= m.most
			if !full || g.config.CountsRefused {
				m.hit(a.At)
			}
			if full && m.freeAt().Sub(a.At) > wait {
				wait = m.freeAt().Sub(a.At)
				h.Set("X-Rate-Limit-Type", limitType)
				h.Set("Retry-After", strconv.Itoa(g.retryAfter(wait)))
			}
		}
		writeLimits(h, header, meters)
	}
	app, method := g.metersLocked(a)
	scope("X-App-Rate-Limit", "application", app)
	scope("X-Method-Rate-Limit", "method", method)
	return wait == 0
}

func (g *Gateway) retryAfter(wait time.Duration) (seconds int) {
	if g.config.CountsRefused {
		return int(math.Ceil(wait.Seconds()))
	}
	return int(math.Round(wait.Seconds())) + 1
}

func writeLimits(h http.Header, header string, meters []*meter) {
	var advertised, counts []string
	for _, m := range meters {
		span := ":" + strconv.Itoa(m.seconds)
		advertised, counts = append(advertised, strconv.Itoa(m.most)+span), append(counts, strconv.Itoa(m.count)+span)
	}
	if meters != nil {
		h.Set(header, strings.Join(advertised, ","))
		h.Set(header+"-Count", strings.Join(counts, ","))
	}
}
