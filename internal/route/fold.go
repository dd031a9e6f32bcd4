package route

import "strings"

const (
	// Riot's longest path has 8 segments. The caps keep a name short whatever the path.
	mostSegments = 12
	longestWord  = 24
	// The shortest encrypted ID, a summoner's, has about 40 characters.
	shortestPlayerID = 40
)

// fold names an unlisted operation by its path with each ID-like segment
// replaced by "*", so that calls which differ only in their IDs are limited together.
func fold(verb, path string) Route {
	route := Route{Kind: &Kind{Index: Unlisted, Game: game(path)}}
	var name strings.Builder
	name.WriteString(verb[:min(len(verb), longestWord)] + " ")
	values := 0 // how many of the next segments are known to be values
	for i := 0; path != "" && i < mostSegments; i++ {
		var segment string
		segment, path, _ = strings.Cut(path, "/")
		if values == 0 && isWord(segment) {
			name.WriteString("/" + segment)
			values = valuesAfter(segment)
			continue
		}
		name.WriteString("/*")
		values = max(values-1, 0)
		if len(segment) >= shortestPlayerID {
			route.PlayerID = segment
		}
	}
	route.Operation = name.String()
	return route
}

// isWord reports whether segment is spelt as Riot spells the fixed parts of a
// path: "champion-masteries", or a version such as "v5".
func isWord(segment string) bool {
	if version, ok := strings.CutPrefix(segment, "v"); ok && len(version) <= 2 && strings.Trim(version, "0123456789") == "" {
		return true
	}
	return segment != "" && len(segment) <= longestWord && strings.Trim(segment, "abcdefghijklmnopqrstuvwxyz-") == ""
}

// valuesAfter catches IDs that look like words, such as the name in "by-name/faker".
func valuesAfter(word string) int {
	switch {
	case word == "by-riot-id":
		return 2
	case strings.HasPrefix(word, "by-"):
		return 1
	}
	return 0
}
