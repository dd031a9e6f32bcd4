package main

import (
	"fmt"
	"strings"
	"testing"
)

const (
	account  = "/europe/riot/account/v1/accounts/by-riot-id/Someone/EUW"
	tftMatch = "/europe/tft/match/v1/matches/EUW1_1"
)

// keyFor returns the key that Riot gets for a request, or else the relay's own answer.
func (b *bench) keyFor(path string, header ...string) string {
	b.seen = nil
	w := b.get(path, header...)
	if len(b.seen) == 0 {
		return fmt.Sprint(w.Code, " ", w.Body)
	}
	return b.seen[0].Header.Get("X-Riot-Token")
}

func TestWhichKeyARequestGets(t *testing.T) {
	const (
		withGeneral = "RIOT_TOKEN=general RIOT_TOKEN_TFT=tft-key"
		gamesOnly   = "RIOT_TOKEN= RIOT_TOKEN_LOL=lol-key riot_token_tft='tft-key' DEFAULT_GAME=LoL"
	)
	for _, tc := range []struct{ settings, path, game, want string }{
		{withGeneral, tftMatch, "", "tft-key"},
		{withGeneral, match, "", "general"},
		{withGeneral, account, "", "general"},
		{withGeneral, account, "TFT", "tft-key"},
		{withGeneral, account, "val", "general"},
		{withGeneral + " DEFAULT_GAME=tft", account, "", "tft-key"},
		{withGeneral, account, "teamfight", "X-Riot-Game: want one of lol,"},
		{gamesOnly, account, "", "lol-key"},
		{gamesOnly, account, "tft", "tft-key"},
		{gamesOnly, match, "tft", "lol-key"},
		{gamesOnly, "/eu/val/status/v1/platform-data", "", "or RIOT_TOKEN"},
		{"RIOT_TOKEN= RIOT_TOKEN_TFT=tft-key", account, "", "tft-key"},
		{"RIOT_TOKEN=general RIOT_TOKEN_TOURNAMENT=tournament-key", "/americas/lol/tournament/v5/codes/c", "", "tournament-key"},
		{"RIOT_TOKEN=general RIOT_TOKEN_TOURNAMENT=tournament-key", account, "tournament", "tournament-key"},
	} {
		b := newBench("100:1", strings.Fields(tc.settings)...)
		if got := b.keyFor(tc.path, "X-Riot-Game", tc.game); !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestReloadReplacesGameKeysAndTheDefaultGame(t *testing.T) {
	b := newBench("100:1", "RIOT_TOKEN_TFT=old")
	if err := b.reload(must(load("", "RIOT_TOKEN_LOL=lol-key", "RIOT_TOKEN_TFT=new", "DEFAULT_GAME=tft"))); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{match: "lol-key", tftMatch: "new", account: "new"} {
		if got := b.keyFor(path); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestKeysThatLeaveRiotPathsWithoutOne(t *testing.T) {
	for settings, want := range map[string]string{
		"RIOT_TOKEN_OLD=secret":                       "RIOT_TOKEN: it is required",
		"RIOT_TOKEN_LOL=secret RIOT_TOKEN_TFT=secret": "DEFAULT_GAME: paths under /riot belong to no game, so say whose key they take: one of lol, tft",
		"RIOT_TOKEN_LOL=secret DEFAULT_GAME=tft":      "DEFAULT_GAME: it needs RIOT_TOKEN_TFT",
		"RIOT_TOKEN=secret DEFAULT_GAME=secret":       "DEFAULT_GAME: want one of lol,",
	} {
		_, err := load("", strings.Fields(settings)...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestDemoUsesNoRealKey(t *testing.T) {
	s := must(parseSettings(map[string]string{"RIOT_TOKEN": "real", "RIOT_TOKEN_TFT": "real"}, true))
	b := newBench("100:1")
	b.relay = must(newRelay(s, b.gateway, quiet, true))
	if got := b.keyFor(tftMatch); got != "RGAPI-demo" {
		t.Errorf("got %q", got)
	}
}
