package riotlimit_test

import "net/http"

const (
	testKey   = "RGAPI-11111111-2222-3333-4444-555555555555"
	europe    = "https://europe.api.riotgames.com"
	matchPath = "/lol/match/v5/matches/EUW1_1"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
