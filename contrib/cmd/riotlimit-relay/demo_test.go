package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

func TestDemoRefusesWhatRiotWould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const me = "/europe/riot/account/v1/accounts/me"
		b := &bench{relay: must(newRelay(must(parseSettings(map[string]string{}, true)), must(newDemo()), quiet, true))}
		post := func(body string) int {
			return b.do(httptest.NewRequest(http.MethodPost, providers, strings.NewReader(body))).Code
		}
		got := []int{b.get(me).Code, b.get(me, "Authorization", "Bearer player").Code, post(`{"region":`), post(`{"region":"EUW"}`)}
		if want := []int{401, 200, 400, 200}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
