// Package riotlimit keeps a program inside the rate limits of Riot Games' API.
//
// Wrap an [net/http.Client], and use it or hand it to an SDK:
//
//	client, err := riotlimit.Wrap(http.DefaultClient, riotlimit.WithKey(key))
//
// Requests for *.api.riotgames.com then wait until they fit the key's
// application and method limits, which are learned from the replies. Requests
// for other hosts pass through.
//
// [New] and [Wrap] stack five layers, each of which also works alone:
//
//	cache (if asked for) -> retrier -> key selector -> pacer -> concurrency cap -> base transport
//
// Package priority lets user-facing calls overtake background work, package
// report has the errors, hooks and per-response figures, and package riottest
// is a fake of Riot for tests.
package riotlimit
