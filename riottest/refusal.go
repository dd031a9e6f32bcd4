package riottest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/riotlimit/riotlimit/internal/route"
	"github.com/riotlimit/riotlimit/internal/spec"
)

// A refusal is the gateway's own answer to a request that does not reach the service.
type refusal struct {
	status  int
	message string
}

// checkLocked returns why a request is refused before it is counted, or nil.
func (g *Gateway) checkLocked(a Arrival) *refusal {
	isRSO := strings.HasPrefix(a.Request.Header.Get("Authorization"), "Bearer ")
	hasKey := a.Key != ""
	switch {
	case isRSO == hasKey: // a request needs one of the two
		return &refusal{http.StatusUnauthorized, "Unauthorized"}
	case hasKey && g.appLimitsLocked(a.Key) == nil:
		return &refusal{http.StatusUnauthorized, "Unknown apikey"}
	case g.config.Strict:
		return checkRoute(a)
	}
	return nil
}

func checkRoute(a Arrival) *refusal {
	op, listed := spec.Operations[a.Operation]
	switch {
	case !listed:
		return &refusal{http.StatusForbidden, fmt.Sprintf("Forbidden - Riot has no operation %s %s", a.Request.Method, a.Request.URL.EscapedPath())}
	case !slices.Contains(op.Regions, a.Host):
		return &refusal{http.StatusForbidden, fmt.Sprintf("Forbidden - %s is not served on %s; use one of %s", a.Operation, a.Host, strings.Join(op.Regions, ", "))}
	case a.Key != "" && route.Find(a.Request.Method, a.Request.URL).TakesBearer():
		return &refusal{http.StatusUnauthorized, fmt.Sprintf("Unauthorized - %s takes a player's token in Authorization: Bearer, and no key", a.Operation)}
	}
	return nil
}
