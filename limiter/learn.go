package limiter

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/internal/wire"
	"github.com/riotlimit/riotlimit/report"
)

// A reply is what the pacer reads from a response before it takes a lock.
type reply struct {
	appLimits, methodLimits string
	counts                  http.Header // nil if counts are ignored
	succeeded               bool
	blame                   blame
	retryAfter              time.Duration
}

func (r *reply) read(p *Pacer, resp *http.Response) {
	h := resp.Header
	r.appLimits, r.methodLimits = wire.Value(h, wire.AppLimit), wire.Value(h, wire.MethodLimit)
	if !p.config.IgnoreCounts {
		r.counts = h
	}
	if r.succeeded = resp.StatusCode/100 == 2; !r.succeeded {
		r.retryAfter = wire.RetryAfter(h, p.clock.Now())
		r.blame = blameOf(resp.StatusCode, wire.Type(h), r.retryAfter)
	}
}

func (r *reply) appCounts() string    { return wire.Value(r.counts, wire.AppCount) }
func (r *reply) methodCounts() string { return wire.Value(r.counts, wire.MethodCount) }

// learn takes the limits that a reply advertises, and reports a change.
func (b *bucket) learn(t *ticket, now moment, advertised string, succeeded bool) *report.LimitChange {
	if advertised == "" && succeeded {
		b.markLearned() // an operation without limits, or a key for which the guess stands
	}
	// A slow reply may still name the limits from before a change.
	if advertised == "" || advertised == b.advertised || t.seq < b.sentBeforeChange && !b.mixed {
		return nil
	}
	limits, err := wire.ParseLimits(advertised)
	if err != nil {
		return nil
	}
	if b.mixed {
		limits = tightest(b.limits(), limits)
	}
	known := b.advertised != ""
	b.advertised = advertised
	if known && slices.Equal(limits, b.limits()) {
		return nil
	}
	change := &report.LimitChange{Scope: b.scope}
	if known {
		change.Old, b.sentBeforeChange = b.limitsText(), t.host.flights.next()
	}
	b.setLimits(now, limits)
	b.markLearned()
	change.New = b.limitsText()
	return change
}

func (b *bucket) markLearned() {
	b.learned = true
	for _, s := range b.shares {
		s.learned = true
	}
}

// tightest returns limits that satisfy both a and b.
func tightest(a, b []wire.Limit) []wire.Limit {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y wire.Limit) int { return cmp.Or(cmp.Compare(x.Span, y.Span), x.Most-y.Most) })
	all = slices.CompactFunc(all, func(x, y wire.Limit) bool { return x.Span == y.Span })
	return all[:min(len(all), wire.MostWindows)]
}

// count ends a request that was answered with the given counts.
func (b *bucket) count(t *ticket, now moment, counts string, endedBefore int) {
	if counts == "" || b.mixed {
		b.end(1, now)
		return
	}
	s := sighting{seq: t.seq, sentAt: t.sentAt, now: now, after: b.ended - endedBefore}
	if b.others.perSecond > 0 {
		s.after = math.MaxInt32 / 2 // any number of theirs
	}
	b.inFlight--
	b.ended++
	b.uncounted = 0
	// Longest first: it starts afresh least often, so it hides the fewest of
	// other people's requests, and those count in the shorter windows too.
	foreign, seen := 0, false
	for i := len(b.windows) - 1; i >= 0; i-- {
		w := &b.windows[i]
		if s.count = wire.Count(counts, w.Span); s.count == 0 {
			w.end(1, now)
			continue
		}
		surplus, recent := w.count(s, b.inFlight)
		surplus = max(surplus, min(foreign, s.count-1, w.Most))
		w.adopt(surplus, now)
		foreign, seen = max(foreign, surplus), seen || recent
	}
	if seen {
		b.others.observe(foreign, t.sentAt, b.tempo.span, t.host.latency.mean)
	}
}
