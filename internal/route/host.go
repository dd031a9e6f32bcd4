package route

import (
	"net/url"
	"strings"
)

// Domain follows the routing value in the name of every API host.
const Domain = ".api.riotgames.com"

// Host returns the routing value, such as "euw1", of an address of Riot's API,
// and "" for any other address. It does not look at the scheme.
func Host(u *url.URL) string {
	if u == nil {
		return ""
	}
	if routing, ok := strings.CutSuffix(u.Host, Domain); ok && IsLabel(routing) {
		return routing // the usual spelling needs no copy
	}
	name := strings.TrimSuffix(strings.Map(lowerASCII, u.Hostname()), ".")
	if routing, ok := strings.CutSuffix(name, Domain); ok && IsLabel(routing) {
		return routing
	}
	return ""
}

// lowerASCII leaves other letters alone: Unicode folds some look-alikes to ASCII.
func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// IsLabel reports whether s is one lower-case DNS label.
func IsLabel(s string) bool {
	for _, c := range []byte(s) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-' {
			return false
		}
	}
	return s != "" && len(s) <= 63 && s[0] != '-' && s[len(s)-1] != '-'
}
