package route

import (
	"net/url"
	"regexp"
	"strings"
	"testing"
)

func parse(t *testing.T, text string) *url.URL {
	t.Helper()
	u, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestEveryListedOperationIsFound(t *testing.T) {
	if len(Table) < 82 {
		t.Errorf("the table has %d operations", len(Table))
	}
	for i, op := range Table {
		path := regexp.MustCompile(`{\w+}`).ReplaceAllString(op.Path, "a%2Fb%20%C3%A9")
		for _, path := range []string{path, path + "/"} {
			if got := Find(op.Verb, parse(t, path)); got.Index != i || got.Operation != op.Name {
				t.Errorf("%s %s is %s, want %s", op.Verb, path, got.Operation, op.Name)
			}
		}
	}
}

func TestFind(t *testing.T) {
	long := strings.Repeat("Ab-_", 19)
	for _, tc := range []struct{ verb, path, operation, game, playerID string }{
		{"", "/lol/rso-match/v1/matches/ids", "lol-rso-match-v1.getMatchIds", "lol", ""},
		{"GET", "/lol/rso-match/v1/matches/ids/timeline", "lol-rso-match-v1.getTimeline", "lol", ""},
		{"GET", "/lol/spectator/tft/v5/active-games/by-puuid/p", "spectator-tft-v5.getCurrentGameInfoByPuuid", "tft", "p"},
		{"GET", "//riot/account/v1/region/by-game/lol/by-puuid/p", "account-v1.getActiveRegion", "", "p"},
		{"DELETE", "/lor/deck/v1/decks/me", "DELETE /lor/deck/v1/decks/me", "lor", ""},
		{"GET", "/lol/replay/v9/games/EUW1_7/frames/", "GET /lol/replay/v9/games/*/frames", "lol", ""},
		{"GET", "/lol/summoner/v4/summoners/by-name/faker", "GET /lol/summoner/v4/summoners/by-name/*", "lol", ""},
		{"GET", "/riot/account/v2/by-riot-id/faker/kr/games", "GET /riot/account/v2/by-riot-id/*/*/games", "", ""},
		{"GET", "/2xko/match/v1/" + long, "GET /*/match/v1/*", "2xko", long},
		{"GET", "", "GET ", "", ""},
	} {
		got := Find(tc.verb, parse(t, "https://host"+tc.path))
		if got.Operation != tc.operation || got.Game != tc.game || got.PlayerID != tc.playerID {
			t.Errorf("%s %s is %+v with ID %q, want %+v", tc.verb, tc.path, got.Kind, got.PlayerID, tc)
		}
	}
}

func TestBaseURL(t *testing.T) {
	for template, want := range map[string]string{
		"https://proxy/{routing}":         "https://proxy/euw1/lol/a%2Fb?q=1",
		"https://proxy/{routing}/{game}/": "https://proxy/euw1/lol/a%2Fb?q=1",
		"http://{game}.proxy:8/{routing}": "http://lol.proxy:8/euw1/a%2Fb?q=1",
		"https://{routing}.proxy":         "https://euw1.proxy/lol/a%2Fb?q=1",
		"https://proxy/{region}":          "placeholders",
		"ftp://proxy":                     "http or https",
		"https://proxy/?key=1":            "no query",
	} {
		base, err := ParseBaseURL(template)
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", template, err, want)
			}
		} else if got, _ := base.Resolve("euw1", parse(t, "/lol/a%2Fb?q=1")); got.String() != want {
			t.Errorf("%s gives %s, want %s", template, got, want)
		}
	}
}

func FuzzRoute(f *testing.F) {
	for _, seed := range []string{"https://euw1.api.riotgames.com/lol/match/v5/matches/x", "https://EUW1.api.riotgames.com.:443//", "https://a.api.riotgames.com/evil.com%2F/x"} {
		f.Add("GET", seed)
	}
	f.Fuzz(func(t *testing.T, verb, text string) {
		u, err := url.Parse(text)
		if err != nil {
			return
		}
		if r := Find(verb, u); len(r.Operation) > 400 || r.Index != Unlisted && Table[r.Index].Name != r.Operation {
			t.Errorf("%q is the operation %q", text, r.Operation)
		}
		routing := Host(u)
		if routing == "" {
			return
		}
		if !strings.EqualFold(strings.TrimSuffix(u.Hostname(), "."), routing+Domain) {
			t.Errorf("%q passes for Riot's %s", text, routing)
		}
		if to, err := BaseURL("https://{game}.proxy/{routing}").Resolve(routing, u); err == nil && !IsLabel(strings.TrimSuffix(to.Host, ".proxy")) {
			t.Errorf("%q leaves the proxy for %s", text, to)
		}
	})
}
