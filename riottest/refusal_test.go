package riottest_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/riotlimit/riotlimit/riottest"
)

func riotError(status int, message string) string {
	return fmt.Sprintf(`{"status":{"message":%q,"status_code":%d}}`, message, status)
}

func TestUnauthorizedSaysWhy(t *testing.T) {
	c := newClient(t, riottest.Config{Keys: map[string]string{"k": "9:1", "revoked": "9:1"}})
	if err := c.gateway.SetKey("revoked", ""); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		client client
		want   string
	}{
		"unknown key":   {c.with("X-Riot-Token", "unknown"), "Unknown apikey"},
		"revoked key":   {c.with("X-Riot-Token", "revoked"), "Unknown apikey"},
		"no key":        {c.with("X-Riot-Token", ""), "Unauthorized"},
		"key and token": {c.with("Authorization", "Bearer token"), "Unauthorized"},
	} {
		resp, body := tc.client.do(http.MethodGet, europe+match)
		equal(t, name, resp.StatusCode, http.StatusUnauthorized)
		equal(t, name, body, riotError(401, tc.want))
	}
}

func TestStrictRefusesWhatRiotDoesNotServe(t *testing.T) {
	strict, lenient := newClient(t, riottest.Config{Strict: true}), newClient(t, riottest.Config{})
	for _, tc := range []struct{ verb, url, want string }{
		{"GET", euw + match, "match-v5.getMatch is not served on euw1; use one of americas, asia, europe, sea"},
		{"GET", "https://moon.api.riotgames.com" + match, "match-v5.getMatch is not served on moon; use one of americas, asia, europe, sea"},
		{"GET", europe + "/lol/new/v9/thing?api_key=k", "Riot has no operation GET /lol/new/v9/thing"},
		{"POST", europe + match, "Riot has no operation POST " + match},
	} {
		resp, body := strict.do(tc.verb, tc.url)
		equal(t, tc.url, resp.StatusCode, http.StatusForbidden)
		equal(t, tc.url, body, riotError(403, "Forbidden - "+tc.want))

		resp, _ = lenient.do(tc.verb, tc.url)
		equal(t, tc.url+" without Strict", resp.StatusCode, http.StatusOK)
	}
	equal(t, "the first call that counts", ask(strict.gateway, europe+match+"?api_key=k"), "200 1:1")
}

func TestStrictWantsABearerForRSO(t *testing.T) {
	const me = europe + "/riot/account/v1/accounts/me"
	c := newClient(t, riottest.Config{Strict: true})
	resp, body := c.do(http.MethodGet, me)
	equal(t, "with a key", resp.StatusCode, http.StatusUnauthorized)
	equal(t, "with a key", body, riotError(401, "Unauthorized - account-v1.getByAccessToken takes a player's token in Authorization: Bearer, and no key"))

	resp, _ = c.with("X-Riot-Token", "").with("Authorization", "Bearer token").do(http.MethodGet, me)
	equal(t, "with a bearer", resp.StatusCode, http.StatusOK)
}
