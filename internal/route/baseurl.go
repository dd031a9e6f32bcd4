package route

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// A BaseURL stands in for Riot's hosts. In it, {routing} is the host's first
// label and {game} takes the place of the path's first segment.
type BaseURL string

// ParseBaseURL checks a template such as "https://proxy.internal/{routing}/{game}".
// Its errors do not repeat the text, which may hold a secret.
func ParseBaseURL(template string) (BaseURL, error) {
	b := BaseURL(strings.TrimRight(strings.Trim(template, " \t\r\n\"'"), "/"))
	example := b.fill("euw1", "lol")
	u, err := url.Parse(example)
	switch {
	case strings.ContainsAny(example, "{}"):
		return "", errors.New("the only placeholders are {routing} and {game}")
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return "", errors.New(`want an http or https URL such as "https://proxy.internal/{routing}"`)
	case strings.ContainsAny(example, "?#") || u.User != nil:
		return "", errors.New("it may have no query, fragment or user")
	case u.Scheme == "http" && Host(u) != "":
		return "", errors.New("it would send the key to Riot over plain HTTP")
	}
	return b, nil
}

func (b BaseURL) fill(routing, game string) string {
	return strings.ReplaceAll(strings.ReplaceAll(string(b), "{routing}", routing), "{game}", game)
}

// Resolve returns where to send a request for u. The path keeps its escaping.
func (b BaseURL) Resolve(routing string, u *url.URL) (*url.URL, error) {
	path, first := "/"+strings.TrimPrefix(u.EscapedPath(), "/"), ""
	if strings.Contains(string(b), "{game}") {
		first, _, _ = strings.Cut(path[1:], "/")
		if !IsLabel(first) { // {game} may be in the host, where anything more could name another
			return nil, fmt.Errorf("the path must start with a game to fill {game}, not %.20q", first)
		}
		path = path[1+len(first):]
	}
	resolved, err := url.Parse(b.fill(routing, first) + path)
	if err != nil {
		return nil, err
	}
	resolved.RawQuery = u.RawQuery
	return resolved, nil
}
