package main

import (
	"errors"
	"net/url"
	"path"
	"strings"

	"github.com/riotlimit/riotlimit/internal/route"
)

var errBadPath = errors.New("want /{region}/{path}, such as /europe/lol/match/v5/matches/EUW1_1")

// riotURL returns the address at Riot that /{region}/{path} stands for. It cleans
// the path while that is still escaped, so a %2F in a player's name stays as it is.
func riotURL(requested *url.URL) (*url.URL, error) {
	cleaned := path.Clean(requested.EscapedPath())
	region, rest, _ := strings.Cut(strings.TrimPrefix(cleaned, "/"), "/")
	region = strings.ToLower(region)
	if !route.IsLabel(region) || rest == "" { // one label cannot name a host outside Riot's domain
		return nil, errBadPath
	}
	target, err := url.Parse("https://" + region + route.Domain + "/" + rest)
	if err != nil {
		return nil, errBadPath
	}
	target.RawQuery = requested.RawQuery
	return target, nil
}
