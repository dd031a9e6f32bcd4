package quota_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

const (
	ms     = time.Millisecond
	second = time.Second
)

// A gateway counts arrivals as Riot does, in fixed or rolling windows.
type gateway struct {
	limits   []headers.Window
	rolling  bool
	arrivals [][]quota.Time // those that still count, for each limit
}

func (g *gateway) arrive(now quota.Time) (counts []headers.Window) {
	for i, limit := range g.limits {
		for len(g.arrivals[i]) > 0 && now-g.arrivals[i][0] >= limit.Span {
			g.arrivals[i] = g.arrivals[i][1:]
			if !g.rolling {
				g.arrivals[i] = nil
			}
		}
		g.arrivals[i] = append(g.arrivals[i], now)
		counts = append(counts, headers.Window{Limit: limit.Limit, Span: limit.Span, Count: len(g.arrivals[i])})
	}
	return counts
}

type event struct {
	at quota.Time
	do func()
}

// A run is a key's only user, who sends bursts as soon as the bucket allows, over
// a network that reorders requests and loses replies.
type run struct {
	t       *testing.T
	rng     *rand.Rand
	gateway gateway
	bucket  quota.Bucket
	now     quota.Time
	events  []event // in order of time
}

func newRun(t *testing.T, seed uint64) *run {
	r := &run{t: t, rng: rand.New(rand.NewPCG(seed, 0)), now: 1}
	for _, span := range []time.Duration{second, 3 * second, 20 * second} {
		if r.rng.IntN(2) == 0 || span == 20*second && r.gateway.limits == nil {
			r.gateway.limits = append(r.gateway.limits, headers.Window{Limit: 1 + r.rng.IntN(30), Span: span})
		}
	}
	r.gateway.rolling, r.gateway.arrivals = r.rng.IntN(2) == 0, make([][]quota.Time, len(r.gateway.limits))
	r.bucket.SetLimits(r.now, r.gateway.limits, true)
	return r
}

func (r *run) delay(choices ...time.Duration) time.Duration {
	return time.Duration(r.rng.Float64() * float64(choices[r.rng.IntN(len(choices))]))
}

func (r *run) after(d time.Duration, do func()) {
	i, _ := slices.BinarySearchFunc(r.events, r.now+d+1, func(e event, at quota.Time) int { return cmp.Compare(e.at, at) })
	r.events = slices.Insert(r.events, i, event{r.now + d, do})
}

// step lets time pass until the next event, or the given time if that is sooner.
func (r *run) step(until quota.Time) {
	do := func() {}
	if len(r.events) > 0 && r.events[0].at <= until {
		until, do, r.events = r.events[0].at, r.events[0].do, r.events[1:]
	}
	r.now = until
	r.bucket.Advance(r.now)
	do()
}

func (r *run) send() {
	slot, fate := r.bucket.Send(r.now), r.rng.IntN(20)
	if fate == 0 {
		r.bucket.Cancel(slot)
		return
	}
	if fate == 1 { // the caller leaves, and the request travels on
		r.after(r.delay(100*ms), func() { r.bucket.Lose(r.now, slot) })
	}
	r.after(r.delay(0, 30*ms, 30*ms, second, quota.LateArrival), func() {
		counts := r.gateway.arrive(r.now)
		if slices.ContainsFunc(counts, func(c headers.Window) bool { return c.Count > c.Limit }) {
			r.t.Fatalf("a 429 at %v: %v", r.now, counts)
		}
		if fate == 2 {
			counts = nil
		}
		if fate != 1 {
			r.after(r.delay(0, 100*ms, 100*ms, 100*ms, 3*second, 3*second, 2*quota.LongestFlight), func() { r.bucket.Answer(r.now, slot, counts) })
		}
	})
}

// play calls check before each step.
func (r *run) play(check func()) {
	for range 30 {
		for wanted := r.rng.IntN(40); wanted > 0; {
			check()
			if at := r.bucket.ReadyAt(r.now); at > r.now {
				r.step(at)
			} else {
				r.send()
				wanted--
			}
		}
		for until := r.now + r.delay(0, second, 30*second); r.now < until; {
			r.step(until)
		}
	}
}

func eachRun(t *testing.T, runs uint64, test func(*run)) {
	for seed := range runs {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(newRun(t, seed)) })
	}
}

func TestOnlyUserNeverDrawsA429(t *testing.T) {
	eachRun(t, 1000, func(r *run) {
		r.play(func() {
			if r.bucket.Others().Seen {
				r.t.Fatalf("the bucket sees another user at %v", r.now)
			}
			if r.bucket.RiskAt(r.now, false) != r.bucket.ReadyAt(r.now) {
				r.t.Fatalf("a request may risk a 429 at %v, although nobody else is there", r.now)
			}
		})
	})
}

func TestEverySlotComesBack(t *testing.T) {
	eachRun(t, 100, func(r *run) {
		r.play(func() {})
		for until := r.now + time.Hour; r.now < until; {
			r.step(until)
		}
		if !r.bucket.Idle(r.now) || r.bucket.ReadyAt(r.now) != r.now {
			r.t.Error("the bucket is not idle an hour later")
		}
	})
}

func TestQuestionsChangeNothing(t *testing.T) {
	eachRun(t, 50, func(asked *run) {
		left := *asked
		seed := asked.rng.Uint64()
		left.rng, asked.rng = rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 0))
		left.bucket, left.gateway.arrivals = quota.Bucket{}, slices.Clone(asked.gateway.arrivals)
		left.bucket.SetLimits(left.now, left.gateway.limits, true)

		left.play(func() {})
		asked.play(func() {
			later := asked.now + time.Hour
			asked.bucket.ReadyAt(later)
			asked.bucket.RiskAt(later, true)
			asked.bucket.Earliest(later, 100, true)
			asked.bucket.Idle(later)
		})
		if !reflect.DeepEqual(&asked.bucket, &left.bucket) {
			asked.t.Error("the bucket that was asked differs from the one that was not")
		}
	})
}

// A step answers one request that leaves at a time, and then asks when the next may.
type step struct {
	at      quota.Time
	count   int
	readyAt quota.Time
}

func TestTimelines(t *testing.T) {
	limit := headers.Window{Limit: 3, Span: 10 * second}
	for name, steps := range map[string][]step{
		"a slot frees one window after its reply": {{1 * second, 0, 1 * second}, {2 * second, 0, 2 * second}, {3 * second, 0, 11 * second}, {11 * second, 0, 12 * second}},
		"a count shows a reset that the log cannot": {
			{1 * second, 1, 1 * second}, {9 * second, 2, 9 * second}, {10 * second, 3, 11 * second},
			{11 * second, 1, 11 * second}, {11 * second, 2, 11 * second}, {11 * second, 3, 21 * second},
		},
		"what others spent is held for a window": {{5 * second, 3, 15 * second}},
		"a count that is too low lifts nothing":  {{1 * second, 1, 1 * second}, {1 * second, 1, 1 * second}, {1 * second, 1, 11 * second}},
	} {
		var b quota.Bucket
		b.SetLimits(0, []headers.Window{limit}, true)
		for _, s := range steps {
			b.Advance(s.at)
			b.Answer(s.at, b.Send(s.at), []headers.Window{{Limit: limit.Limit, Span: limit.Span, Count: s.count}})
			if got := b.ReadyAt(s.at); got != s.readyAt {
				t.Errorf("%s: after the reply at %v, ready at %v, want %v", name, s.at, got, s.readyAt)
			}
		}
	}
}

func TestHugeWindowNeverFreesEarly(t *testing.T) {
	limit := headers.Window{Limit: 1_200_000, Span: 600 * second}
	var b quota.Bucket
	b.SetLimits(0, []headers.Window{limit}, true)
	now := quota.Time(0)
	for i := range limit.Limit {
		now = limit.Span / quota.Time(limit.Limit) * quota.Time(i)
		b.Answer(now, b.Send(now), nil)
	}
	if late := b.ReadyAt(now) - limit.Span; late < 0 || late > limit.Span/10_000 {
		t.Errorf("the first slot frees %v late", late)
	}
}
