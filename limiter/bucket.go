package limiter

import (
	"slices"
	"strings"
	"time"

	"github.com/riotlimit/riotlimit/internal/wire"
)

// A bucket is one set of limits: a key's on a host, an operation's under that
// key, or a budget's share of either.
type bucket struct {
	inFlight, ended int
	probing         bool // the one request of an unknown operation is out
	uncounted       int  // requests that ended since the last one with a count

	scope   string   // "application", "method", or a budget's share of one
	windows []window // shortest first
	tempo   tempo
	// learned is set once the windows are Riot's and not our guess.
	learned    bool
	advertised string // the header that they came from
	// sentBeforeChange is how many flights had started when they last changed.
	sentBeforeChange int
	// mixed marks the overflow bucket, whose replies speak of different operations.
	mixed bool

	pausedUntil, outageUntil moment
	// refused is set from a 429 that we took a reopening from until the next success.
	refused         bool
	overloadedUntil moment

	pace    pace
	reserve reserve
	others  others
	// overtaken counts the urgent requests that have passed a waiting normal one.
	overtaken int

	shares   []share
	ledger   ledgerState
	shortcut shortcutState
}

const (
	appScope    = "application"
	methodScope = "method"
)

// setLimits changes the windows in place: one of the same length keeps its history.
func (b *bucket) setLimits(now moment, limits []wire.Limit) {
	b.refill(now)
	old, oldBurst := b.windows, b.tempo.burst()
	b.windows = make([]window, len(limits))
	for i, limit := range limits {
		w := &b.windows[i]
		if kept := slices.IndexFunc(old, func(o window) bool { return o.Span == limit.Span }); kept >= 0 {
			*w = old[kept]
			w.Limit = limit
		} else {
			w.Limit = limit
			w.end(min(b.uncounted, limit.Most), now) // no count covers these yet
		}
	}
	b.tempo = tempoOf(b.windows)
	if !b.learned { // the guess must not shape the first burst
		b.pace.credit = max(b.pace.credit+b.tempo.burst()-oldBurst, min(b.pace.credit, 0))
	}
	b.pace.credit = max(b.pace.credit, -b.tempo.most)
	for _, s := range b.shares {
		s.follow(now, b)
	}
}

func (b *bucket) limits() []wire.Limit {
	limits := make([]wire.Limit, len(b.windows))
	for i := range b.windows {
		limits[i] = b.windows[i].Limit
	}
	return limits
}

func (b *bucket) limitsText() string {
	var pairs []string
	for _, l := range b.limits() {
		pairs = append(pairs, l.String())
	}
	return strings.Join(pairs, ",")
}

func (b *bucket) longestSpan() time.Duration {
	if len(b.windows) == 0 {
		return 0
	}
	return b.windows[len(b.windows)-1].Span
}

// busy returns the slots of w that are taken but that w does not know of.
func (b *bucket) busy(now moment, w *window) int {
	if b.others.perSecond == 0 || b.ledger.covers(now, w.Span) {
		return b.inFlight
	}
	return b.inFlight + b.others.unseen(now, w)
}

// ourTempo is the tempo less what others take of it.
func (b *bucket) ourTempo(now moment) tempo {
	t := b.tempo
	if taken := b.others.perSecond; taken > 0 {
		if b.ledger.covers(now, 0) {
			taken *= yieldToPeers
		}
		t.perSecond -= min(taken, mostForOthers*t.perSecond)
	}
	return t
}

func (b *bucket) refill(now moment) {
	if now > b.pace.at {
		spare := min(2*b.reserve.burst(now), int(b.tempo.most)/reserveParts) // to spend when the reserve is given back
		b.pace.refill(now, b.ourTempo(now), spare)
	}
}

// hold notes that the bucket keeps a request waiting.
func (b *bucket) hold(now, until moment) {
	b.refill(now)
	b.pace.heldUntil = until
}

// send takes a slot in every window.
func (b *bucket) send(seq int, now moment, urgent bool, mode Pacing) {
	for i := range b.windows {
		b.windows[i].send(seq, now, b.inFlight)
	}
	b.inFlight++
	b.shortcut.openUntil = 0
	b.probing = !b.learned && b.scope == methodScope
	b.refill(now)
	b.pace.charge(b.tempo, mode)
	if urgent {
		b.reserve.urgent(now, b.tempo.perSecond)
	}
}

// unsend undoes send for a request that never left.
func (b *bucket) unsend() {
	b.inFlight--
	b.pace.credit++
	for i := range b.windows {
		b.windows[i].turn.sent--
	}
}

// end notes n requests that ended at the given moment without a count.
func (b *bucket) end(n int, at moment) {
	b.inFlight -= n
	b.ended += n
	b.uncounted += n
	for i := range b.windows {
		b.windows[i].end(n, at)
	}
}

// idle reports whether dropping the bucket would forget no spent quota and no pause.
func (b *bucket) idle(now moment) bool {
	for i := range b.windows {
		w := &b.windows[i]
		if w.log.expire(now); w.log.held() > 0 {
			return false
		}
	}
	return b.inFlight == 0 && b.pausedUntil <= now
}
