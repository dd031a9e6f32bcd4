package riottest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/riotlimit/riotlimit/internal/route"
	"github.com/riotlimit/riotlimit/internal/spec"
	"github.com/riotlimit/riotlimit/riottest"
)

const (
	europe = "https://europe.api.riotgames.com"
	euw    = "https://euw1.api.riotgames.com"
)

// A client calls a gateway with one set of headers.
type client struct {
	t       *testing.T
	gateway *riottest.Gateway
	header  http.Header
}

// newClient has the key "k". Unless config has keys, no test comes near a limit.
func newClient(t *testing.T, config riottest.Config) client {
	t.Helper()
	if config.Keys == nil {
		config.Keys = map[string]string{"*": "100000:1"}
	}
	return client{t, gateway(t, config), http.Header{"X-Riot-Token": {"k"}}}
}

// with returns a client that also sends a header, or for an empty value leaves it out.
func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Del(name)
	if value != "" {
		c.header.Set(name, value)
	}
	return c
}

func (c client) do(verb, url string) (*http.Response, string) {
	c.t.Helper()
	return c.send(httptest.NewRequest(verb, url, nil))
}

func (c client) send(req *http.Request) (*http.Response, string) {
	c.t.Helper()
	req.Header = c.header
	resp, err := c.gateway.RoundTrip(req)
	if err != nil {
		c.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return resp, string(body)
}

func get[T any](c client, url string) (reply T) {
	c.t.Helper()
	resp, body := c.do(http.MethodGet, url)
	if err := json.Unmarshal([]byte(body), &reply); err != nil || resp.StatusCode != http.StatusOK {
		c.t.Fatalf("%s: got %s, %v and %s", url, resp.Status, err, body)
	}
	return reply
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

type (
	account  struct{ PUUID, GameName, TagLine string }
	matchDTO struct {
		Metadata struct {
			MatchID      string
			Participants []string
		}
		Info struct {
			GameCreation int64
			Participants []account
		}
	}
)

func matchList(puuid string) string {
	return europe + "/lol/match/v5/matches/by-puuid/" + puuid + "/ids"
}

func (c client) match(id string) matchDTO {
	return get[matchDTO](c, europe+"/lol/match/v5/matches/"+id)
}

func (c client) account(path string) account {
	return get[account](c, europe+"/riot/account/v1/accounts/"+path)
}

// checkShape decodes raw as a client would that insists on the spec's types and required fields.
func checkShape(t *testing.T, where string, want *spec.Type, raw json.RawMessage) {
	t.Helper()
	var err error
	switch want.Kind {
	case spec.Object:
		var fields map[string]json.RawMessage
		err = json.Unmarshal(raw, &fields)
		for _, f := range slices.Concat(want.Required, want.Optional) {
			if fields[f.Name] != nil || slices.Contains(want.Required, f) {
				checkShape(t, where+"."+f.Name, f.Type, fields[f.Name])
			}
		}
	case spec.Array:
		var items []json.RawMessage
		err = json.Unmarshal(raw, &items)
		for _, item := range items {
			checkShape(t, where+"[]", want.Item, item)
		}
	case spec.String:
		var text string
		err = json.Unmarshal(raw, &text)
		if len(want.Enum) > 0 && !slices.Contains(want.Enum, text) {
			t.Errorf("%s is %s, want one of %v", where, raw, want.Enum)
		}
	case spec.Integer:
		err = json.Unmarshal(raw, new(int64))
	case spec.Number:
		err = json.Unmarshal(raw, new(float64))
	case spec.Boolean:
		err = json.Unmarshal(raw, new(bool))
	}
	if err != nil || string(raw) == "null" {
		t.Errorf("%s is %.80q, want a JSON %s", where, raw, want.Kind)
	}
}

func TestEveryOperationAnswersInItsShape(t *testing.T) {
	withKey := newClient(t, riottest.Config{Strict: true})
	placeholder := regexp.MustCompile(`{\w+}`)
	for _, op := range route.Table {
		c := withKey
		if op.RSO {
			c = c.with("X-Riot-Token", "").with("Authorization", "Bearer token")
		}
		for _, value := range []string{"1", "-9223372036854775808", "9223372036854775807", "%22%5C%2F%00%FF"} {
			contract := spec.Operations[op.Name]
			url := "https://" + contract.Regions[0] + route.Domain + placeholder.ReplaceAllString(op.Path, value)
			if value != "1" {
				url += "?" + strings.Join(op.Query, "="+value+"&") + "=" + value
			}
			resp, body := c.do(op.Verb, url)
			equal(t, "status of "+url, resp.StatusCode, http.StatusOK)
			if contract.Reply == nil {
				equal(t, op.Name, body, "")
				continue
			}
			checkShape(t, op.Name, contract.Reply, json.RawMessage(body))
		}
	}
}

func TestRepliesRepeatWhatWasAsked(t *testing.T) {
	type reply struct {
		PUUID, QueueType, Tier, Rank string
		ChampionID                   int
	}
	c := newClient(t, riottest.Config{})
	entry := get[[]reply](c, euw+"/lol/league/v4/entries/RANKED_FLEX_SR/IRON/IV")[0]
	equal(t, "entry", entry, reply{PUUID: entry.PUUID, QueueType: "RANKED_FLEX_SR", Tier: "IRON", Rank: "IV"})
	equal(t, "league", get[reply](c, euw+"/tft/league/v1/master"), reply{Tier: "MASTER"})
	equal(t, "mastery", get[reply](c, euw+"/lol/champion-mastery/v4/champion-masteries/by-puuid/p/by-champion/99"), reply{PUUID: "p", ChampionID: 99})
	equal(t, "match", c.match("NA1_abc").Metadata.MatchID, "NA1_abc")
	_, codes := c.do(http.MethodPost, europe+"/lol/tournament/v5/codes?tournamentId=1&count=2")
	equal(t, "codes", codes, `["FAKE-1","FAKE-2"]`)
}

func TestMatchListsEnd(t *testing.T) {
	c := newClient(t, riottest.Config{})
	for _, list := range []string{matchList("p"), europe + "/tft/match/v1/matches/by-puuid/p/ids", europe + "/lol/rso-match/v1/matches/ids"} {
		equal(t, "default count", len(get[[]string](c, list)), 20)
		var sizes []int
		seen := map[string]bool{}
		for start := 0; start < 300; start += 100 {
			ids := get[[]string](c, fmt.Sprintf("%s?count=100&start=%d", list, start))
			sizes = append(sizes, len(ids))
			for _, id := range ids {
				seen[id] = true
			}
		}
		equal(t, "pages of "+list, sizes, []int{100, 20, 0})
		equal(t, "different matches", len(seen), 120)
	}
}

func TestMatchListsPageByTime(t *testing.T) {
	c := newClient(t, riottest.Config{})
	all := get[[]string](c, matchList("p")+"?count=100")
	began := func(i int) int64 { return c.match(all[i]).Info.GameCreation / 1000 }
	equal(t, "older ones", get[[]string](c, fmt.Sprint(matchList("p"), "?endTime=", began(19))), all[20:40])
	equal(t, "newer ones", get[[]string](c, fmt.Sprint(matchList("p"), "?startTime=", began(2))), all[:3])
	equal(t, "long ago", get[[]string](c, matchList("p")+"?endTime=1"), []string{})
}

func TestLaddersEnd(t *testing.T) {
	c := newClient(t, riottest.Config{})
	for _, ladder := range []string{
		"/lol/league/v4/entries/RANKED_SOLO_5x5/GOLD/I", "/lol/league-exp/v4/entries/RANKED_SOLO_5x5/GOLD/I", "/tft/league/v1/entries/GOLD/I",
	} {
		equal(t, "page 1 of "+ladder, len(get[[]account](c, euw+ladder+"?page=1")), 10)
		equal(t, "page 2 of "+ladder, len(get[[]account](c, euw+ladder+"?page=2")), 0)
	}
	for start, want := range map[int]int{0: 6, 6: 4, 12: 0} {
		board := get[struct{ Players []account }](c, fmt.Sprint(euw, "/val/ranked/v1/leaderboards/by-act/a?size=6&startIndex=", start))
		equal(t, fmt.Sprint("leaderboard from ", start), len(board.Players), want)
	}
}

func TestPlayerIsInTheirOwnMatches(t *testing.T) {
	c := newClient(t, riottest.Config{})
	rso := c.with("X-Riot-Token", "").with("Authorization", "Bearer token")
	for _, puuid := range []string{c.account("by-riot-id/Some%20One/EUW").PUUID, rso.account("me").PUUID, "made-up"} {
		for _, id := range get[[]string](c, matchList(puuid)) {
			m := c.match(id)
			seat := slices.Index(m.Metadata.Participants, puuid)
			if seat < 0 || len(m.Info.Participants) != 10 || m.Info.Participants[seat].PUUID != puuid {
				t.Fatalf("%s is not in %+v", puuid, m)
			}
		}
	}
}

func TestMatchIsInTheListOfEachParticipant(t *testing.T) {
	c := newClient(t, riottest.Config{})
	for _, id := range append(get[[]string](c, matchList("p")), "EUW1_1") {
		participants := c.match(id).Metadata.Participants
		slices.Sort(participants)
		equal(t, "different participants", len(slices.Compact(participants)), 10)
		for _, puuid := range participants {
			theirs := slices.Concat(get[[]string](c, matchList(puuid)), get[[]string](c, matchList(puuid)+"?start=20&count=100"))
			if !slices.Contains(theirs, id) {
				t.Fatalf("%s is not in the list of %s", id, puuid)
			}
		}
	}
}

func TestMatchWithAShortIDIsSmall(t *testing.T) {
	c := newClient(t, riottest.Config{})
	if _, body := c.do(http.MethodGet, europe+match); len(body) > 5000 {
		t.Errorf("it has %d bytes", len(body))
	}
	equal(t, "participants in detail", len(c.match("EUW1_1").Info.Participants), 1)
}

func TestAccountLookUpsAgree(t *testing.T) {
	c := newClient(t, riottest.Config{})
	named := c.account("by-riot-id/Some%20One/EUW")
	equal(t, "by Riot ID", named, account{named.PUUID, "Some One", "EUW"})
	equal(t, "by PUUID", c.account("by-puuid/"+named.PUUID), named)
	equal(t, "in another letter case", c.account("by-riot-id/SOME%20one/euw").PUUID, named.PUUID)

	met := c.account("by-puuid/" + c.match("EUW1_1").Metadata.Participants[0])
	equal(t, "a player met in a match", c.account("by-riot-id/"+strings.ReplaceAll(met.GameName, " ", "%20")+"/"+met.TagLine), met)
}

func TestEachKeyHasItsOwnPUUIDs(t *testing.T) {
	c := newClient(t, riottest.Config{})
	other := c.with("X-Riot-Token", "other")
	for _, puuid := range []string{c.account("by-riot-id/A/B").PUUID, c.match("EUW1_1").Metadata.Participants[0]} {
		equal(t, "length", len(puuid), 78)
		resp, body := other.do(http.MethodGet, matchList(puuid))
		if resp.StatusCode != http.StatusBadRequest || !strings.Contains(body, "Exception decrypting "+puuid) {
			t.Errorf("another key got %s and %s", resp.Status, body)
		}
	}
}

func TestBrokenJSONIsABadRequest(t *testing.T) {
	c := newClient(t, riottest.Config{})
	for body, want := range map[string]int{`{"region":"EUW"}`: 200, "": 200, `{"region":`: 400, "{} {}": 400} {
		resp, _ := c.send(httptest.NewRequest(http.MethodPost, europe+"/lol/tournament/v5/providers", strings.NewReader(body)))
		equal(t, "the status for "+body, resp.StatusCode, want)
	}
}
