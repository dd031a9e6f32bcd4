package queue

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
	"github.com/riotlimit/riotlimit/report"
)

// A Reply is what the queue needs to know of a response.
type Reply struct {
	headers.Info
	Status int
	URL    *url.URL
	// IgnoreCounts takes only the limits, as is always done with a reply that a cache has replayed.
	IgnoreCounts bool
}

// Answer ends a request that got a reply, and returns the limits that it changed.
func (p *Permit) Answer(r Reply) (changes []report.LimitChange) {
	h := p.begin()
	defer p.end()
	now := h.time.now
	if r.IgnoreCounts || r.Replayed {
		r.App, r.Method = withoutCounts(r.App), withoutCounts(r.Method)
	}
	if p.Key == apikey.Bearer {
		r.App = nil
	}
	if p.operation == overflow {
		r.Method = tightest(p.chain.method().quota.Limits(), r.Method)
	}
	counts := [len(p.slots)][]headers.Window{r.App, r.Method}
	for i, b := range p.chain[:2] { // a budget's share follows these
		changes = append(changes, b.learn(now, p.slots[i], counts[i], &r)...)
	}
	for i, b := range p.chain {
		b.quota.Answer(now, p.slots[i], counts[i])
	}
	if !r.Replayed {
		h.callers.answered(now - p.sentAt)
	}
	p.pauseLocked(now, &r)
	if len(changes) > 0 {
		h.reviewLocked(p.account)
	}
	return changes
}

// learn takes the limits in a reply, and returns the change if they are news. A success that
// names none confirms those that the bucket has: none for an operation, and the guess for a key.
func (b *bucket) learn(now quota.Time, s quota.Slot, limits []headers.Window, r *Reply) []report.LimitChange {
	if r.Replayed && b.advertised != "" { // it may be older than the reply that we learned from
		return nil
	}
	if len(limits) == 0 && r.Status/100 == 2 && !r.Replayed && !b.quota.Known() {
		b.quota.SetLimits(now, b.quota.Limits(), true)
		b.scaleShares(now)
	}
	if !b.quota.Learn(now, s, limits) {
		return nil
	}
	b.scaleShares(now)
	old := b.advertised
	b.advertised = limitsText(limits)
	return []report.LimitChange{{Scope: b.scope, Old: old, New: b.advertised}}
}

// limitsText writes limits as Riot does.
func limitsText(limits []headers.Window) string {
	pairs := make([]string, len(limits))
	for i, l := range limits {
		pairs[i] = quota.Limit{Max: l.Limit, Span: l.Span}.String()
	}
	return strings.Join(pairs, ",")
}

var urlSeed = maphash.MakeSeed()

// pauseLocked begins or ends whatever pause a reply calls for.
func (p *Permit) pauseLocked(now quota.Time, r *Reply) {
	app, method := p.chain.app(), p.chain.method()
	until := now + quota.PauseFor(r.RetryAfter, &app.quota, &method.quota)
	tooMany := r.Status == http.StatusTooManyRequests && !r.Replayed
	switch {
	case tooMany && (r.LimitType == "application" || r.LimitType == "user"):
		app.quota.Refused(now, until, r.App, r.RetryAfter > 0)
		app.pace.Refused()
	case tooMany && (r.LimitType == "method" || r.LimitType == "server"):
		method.quota.Refused(now, until, r.Method, r.RetryAfter > 0)
		method.pace.Refused()
	case (tooMany || r.Status == http.StatusServiceUnavailable) && r.RetryAfter > 0:
		method.quota.Pause(until)
		method.pace.ServiceBusy(now, until, app.pace)
	case tooMany:
		method.quota.Failed(now, p.slots[1])
	default:
		app.quota.Served(p.slots[0])
		method.quota.Served(p.slots[1])
	}
	if r.Status >= http.StatusInternalServerError {
		method.pace.ServerError(now, maphash.String(urlSeed, r.URL.RequestURI())) // a hash, since a URL may hold a key
	} else {
		method.pace.Served()
	}
	if method.failures++; r.Status < http.StatusTooManyRequests {
		method.failures = 0
	}
}

// tightest returns limits that satisfy both lists, for the bucket that stands for
// many operations. It leaves out the counts, which are each one operation's.
func tightest(known, advertised []headers.Window) []headers.Window {
	const maxWindows = 16
	all := withoutCounts(append(known, advertised...))
	slices.SortFunc(all, func(a, b headers.Window) int { return cmp.Or(cmp.Compare(a.Span, b.Span), a.Limit-b.Limit) })
	all = slices.CompactFunc(all, func(a, b headers.Window) bool { return a.Span == b.Span })
	return all[:min(len(all), maxWindows)]
}

// withoutCounts changes the list in place.
func withoutCounts(windows []headers.Window) []headers.Window {
	for i := range windows {
		windows[i].Count = 0
	}
	return windows
}
