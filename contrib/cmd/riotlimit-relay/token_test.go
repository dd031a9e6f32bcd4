package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestRelayToken(t *testing.T) { overEachProtocol(t, testRelayToken) }

func testRelayToken(t *testing.T, newBench benchMaker) {
	const (
		token = "s3cret"
		rso   = "/europe/riot/account/v1/accounts/me"
	)
	for _, tc := range []struct {
		want   int
		path   string
		header []string
	}{
		{200, match, []string{"X-Riot-Token", token}},
		{200, match + "?a=1&api_key=" + token, nil},
		{200, match + "?api%5Fkey=" + token, []string{"X-Riot-Token", "placeholder"}},
		{200, match + "?api_key=" + token, []string{"Referer", "http://localhost:8985/swagger/#" + token}},
		{200, match + "?api_key=" + token, []string{"X-Forwarded-Uri", match + "?api_key=" + token}},
		{200, match, []string{"X-Riot-Token", token, "Host", "relay.example.com"}},
		{200, rso, []string{"X-Riot-Token", token, "Authorization", "Bearer player"}},
		{200, rso + "?api_key=" + token, []string{"Authorization", "Bearer player"}},
		{400, rso, []string{"X-Riot-Token", token, "Authorization", "Bearer " + token}},
		{401, match, nil},
		{401, match, []string{"Host", "rebound.example.com"}},
		{401, match, []string{"X-Riot-Token", "zero"}},
		{401, match, []string{"X-Riot-Token", token[:5]}},
		{401, match + "?api_key=" + token + "x", nil},
		{401, match, []string{"Authorization", "Bearer " + token}},
		{401, rso, []string{"Authorization", "Bearer player"}},
		{401, "/europe/../metrics/lol/status", nil},
		{403, match + "?api_key=" + token, []string{"Sec-Fetch-Site", "cross-site"}},
		{204, "/healthz", []string{"Host", "relay.example.com"}},
		{200, "/", nil},
		{200, "/metrics", nil},
		{200, "/swagger/openapi.json", nil},
	} {
		b := newBench("100:1", "RELAY_TOKEN="+token)
		w := b.get(tc.path, tc.header...)
		if w.Code != tc.want || tc.want >= 400 && len(b.seen) > 0 {
			t.Errorf("%s %q: got %d %.80q after %d sends, want %d", tc.path, tc.header, w.Code, w.Body, len(b.seen), tc.want)
		}
		shown := fmt.Sprint(w.Header(), w.Body, b.get("/metrics").Body)
		for _, sent := range b.seen {
			shown += fmt.Sprint(sent.URL, sent.Header)
		}
		if strings.Contains(shown, token) {
			t.Errorf("%s %q: the token reached Riot, the reply or the metrics", tc.path, tc.header)
		}
	}
}

func TestReloadAddsAndReplacesTheTokenButNeverRemovesIt(t *testing.T) {
	b := newBench("100:1")
	for _, step := range []struct {
		token            string
		refused          bool
		admits, turnsOut string
	}{
		{token: "first", admits: "first", turnsOut: ""},
		{token: "second", admits: "second", turnsOut: "first"},
		{token: "", refused: true, admits: "second", turnsOut: ""},
	} {
		err := b.reload(must(load("", "RIOT_TOKEN=key", "RELAY_TOKEN="+step.token)))
		admitted := b.get(match, "X-Riot-Token", step.admits).Code
		turnedOut := b.get(match, "X-Riot-Token", step.turnsOut).Code
		if (err != nil) != step.refused || admitted != 200 || turnedOut != 401 {
			t.Errorf("%+v: got %v, %d and %d", step, err, admitted, turnedOut)
		}
	}
}
