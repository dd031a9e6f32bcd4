package cache

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/route"
)

// lifetimes returns how long to keep each operation's replies, by its name.
func lifetimes(given map[string]time.Duration) (map[string]time.Duration, error) {
	all := map[string]time.Duration{}
	for _, op := range route.Table {
		// Riot serves a match only once it has finished, but now and then with parts missing.
		if strings.HasSuffix(op.Name, ".getMatch") || strings.HasSuffix(op.Name, ".getTimeline") {
			all[op.Name] = 24 * time.Hour
		}
	}
	for typed, lifetime := range given {
		i := slices.IndexFunc(route.Table, func(op route.Operation) bool { return strings.EqualFold(op.Name, call.CleanName(typed)) })
		switch {
		case i < 0:
			return nil, fmt.Errorf(`a lifetime is given for the unknown operation %q; want Riot's name for one, such as "summoner-v4.getByPUUID"`, typed)
		case route.Table[i].Verb != http.MethodGet || route.Table[i].RSO:
			return nil, fmt.Errorf("a lifetime is given for %q, which is an RSO call or not a GET, and so is never kept", typed)
		case lifetime < 0:
			return nil, fmt.Errorf("the lifetime of %q is %v, want at least 0", typed, lifetime)
		}
		all[route.Table[i].Name] = lifetime
	}
	return all, nil
}
