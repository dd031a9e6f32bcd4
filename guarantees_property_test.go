package riotlimit_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jonboulle/clockwork"
	"pgregory.net/rapid"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

// A world is everything that one run of the properties draws.
type world struct {
	Keys                                 map[string]string
	Methods                              map[string]string
	Rolling, CountsRefused, IgnoreCounts bool
	// Without HangUps, no call is cancelled.
	HangUps           bool
	LatencySeed       uint64
	MaxThere, MaxBack time.Duration
	Pacing            limiter.Pacing
	Concurrency       int
	Faults            []timedFault
	Calls             []plannedCall
}

type timedFault struct {
	At time.Duration
	riottest.Fault
}

type plannedCall struct {
	Gap, CancelAfter, Timeout time.Duration
	Operation                 int
	Urgent, InBudget          bool
	Tenant                    string
}

var operations = []struct{ name, verb, path string }{
	{opA, http.MethodGet, matchPath},
	{opB, http.MethodGet, matchPath + "/timeline"},
	{"tournament-v5.createTournamentCode", http.MethodPost, "/lol/tournament/v5/codes"},
}

func drawWorld(t *rapid.T) world {
	duration := func(t *rapid.T, label string, choices ...time.Duration) time.Duration {
		return rapid.SampledFrom(choices).Draw(t, label)
	}
	limit := rapid.Custom(func(t *rapid.T) string {
		var pairs []string
		for _, seconds := range rapid.SliceOfNDistinct(rapid.SampledFrom([]int{1, 2, 10, 30}), 1, 3, rapid.ID).Draw(t, "spans") {
			pairs = append(pairs, fmt.Sprint(rapid.IntRange(1, 25).Draw(t, "most"), ":", seconds))
		}
		return strings.Join(pairs, ",")
	})
	w := world{
		Keys:          rapid.MapOfN(rapid.SampledFrom([]string{"one", "two", "three"}), limit, 1, 3).Draw(t, "keys"),
		Methods:       rapid.MapOf(rapid.SampledFrom([]string{opA, opB, operations[2].name}), limit).Draw(t, "methods"),
		Rolling:       rapid.Bool().Draw(t, "rolling"),
		CountsRefused: rapid.Bool().Draw(t, "counts refused"),
		IgnoreCounts:  rapid.IntRange(0, 4).Draw(t, "counts") == 4,
		HangUps:       rapid.Bool().Draw(t, "hang-ups"),
		LatencySeed:   rapid.Uint64().Draw(t, "latency seed"),
		MaxThere:      duration(t, "there", 0, 50*ms, 900*ms, 4*second),
		MaxBack:       duration(t, "back", 0, 100*ms, 3*second, 80*second),
		Pacing:        limiter.Pacing(rapid.IntRange(0, 2).Draw(t, "pacing")),
		Concurrency:   rapid.SampledFrom([]int{1000, 1, 3}).Draw(t, "concurrency"),
	}
	w.Faults = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) timedFault {
		fault := rapid.SampledFrom([]riottest.Fault{
			{Drop: true}, {Status: 502, Bare: true}, {Status: 503}, {Status: 401, Bare: true}, {Status: 403, Bare: true}, {Delay: 90 * second},
			rig.TooMany("", "service", "2"), rig.TooMany("", "application", "1"), rig.TooMany("", "", ""),
		}).Draw(t, "fault")
		fault.Times = rapid.IntRange(1, 6).Draw(t, "times")
		return timedFault{time.Duration(rapid.IntRange(0, 40).Draw(t, "at")) * second, fault}
	}), 0, 5).Draw(t, "faults")
	w.Calls = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) plannedCall {
		return plannedCall{
			Gap:         duration(t, "gap", 0, 0, 0, ms, 70*ms, second, 9*second),
			CancelAfter: duration(t, "cancel", 0, 0, 0, 0, ms, 500*ms, 5*second),
			Timeout:     duration(t, "timeout", 0, 0, 0, 0, 100*ms, 3*second, time.Minute),
			Operation:   rapid.IntRange(0, len(operations)-1).Draw(t, "operation"),
			Urgent:      rapid.IntRange(0, 3).Draw(t, "urgent") == 3,
			Tenant:      rapid.SampledFrom([]string{"", "", "", "x", "y"}).Draw(t, "tenant"),
			InBudget:    rapid.IntRange(0, 5).Draw(t, "budget") == 5,
		}
	}), 40, 150).Draw(t, "calls")
	return w
}

// TestProperties runs from a fixed seed unless -rapid.seed gives another.
func TestProperties(t *testing.T) {
	if !strings.Contains(strings.Join(os.Args, " "), "rapid.seed") {
		rig.Equal(t, "setting the seed", flag.Set("rapid.seed", "1"), nil)
	}
	rapid.Check(t, func(rt *rapid.T) {
		w := drawWorld(rt)
		var broken []string
		synctest.Test(t, func(t *testing.T) { broken = w.run(t) }) // fails if a goroutine is left
		if len(broken) > 0 {
			rt.Fatal(strings.Join(broken, "\n"))
		}
	})
}

// A trial is one run of a world.
type trial struct {
	world
	transport *riotlimit.Transport
	inFlight  atomic.Int32

	mu      sync.Mutex // guards the fields below
	broken  []string
	firstAt map[int]time.Time // when each call was first sent
}

func (tr *trial) expect(holds bool, property string, args ...any) {
	if !holds {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.broken = append(tr.broken, fmt.Sprintf(property, args...))
	}
}

// run returns the properties that did not hold.
func (w world) run(t *testing.T) []string {
	tr := &trial{world: w, firstAt: map[int]time.Time{}}
	rng := rand.New(rand.NewPCG(w.LatencySeed, 0))
	draw := func(most time.Duration) time.Duration {
		return time.Duration(rng.Float64() * rng.Float64() * float64(most))
	}
	gateway := rig.Must(riottest.New(riottest.Config{
		Keys: w.Keys, MethodLimits: w.Methods, Rolling: w.Rolling, CountsRefused: w.CountsRefused,
		Latency: func() (there, back time.Duration) { return draw(w.MaxThere), draw(w.MaxBack) },
	}))
	clock := &timerCounter{Clock: clockwork.NewRealClock()}
	var keys []string
	for _, key := range []string{"one", "two", "three"} {
		if w.Keys[key] != "" {
			keys = append(keys, key)
		}
	}
	options := rig.Opts(riotlimit.WithKeyPool(keys...), riotlimit.WithClock(clock), riotlimit.WithPacing(w.Pacing),
		riotlimit.WithConcurrency(w.Concurrency), riotlimit.WithBudget("b", 0.4))
	if w.IgnoreCounts {
		options = append(options, riotlimit.WithoutCounts())
	}
	tr.transport = rig.Must(riotlimit.New(tr.watch(gateway), options...))
	r := &rig.Rig{T: t, Gateway: gateway, Transport: tr.transport}

	tr.learnLimits(r, len(keys))
	for _, f := range w.Faults {
		time.AfterFunc(f.At, func() { r.Script(f.Fault) })
	}
	var calls sync.WaitGroup
	var ended atomic.Int32
	ctx, giveUp := context.WithCancel(t.Context())
	for i, c := range w.Calls {
		time.Sleep(c.Gap)
		calls.Go(func() {
			tr.call(ctx, i, c)
			ended.Add(1)
		})
		synctest.Wait()
	}
	time.Sleep(48 * time.Hour)
	tr.expect(int(ended.Load()) == len(w.Calls), "only %d of %d calls ended", ended.Load(), len(w.Calls))
	giveUp()
	calls.Wait()

	tr.expect(gateway.Totals().OverLimit == 0, "%d requests broke a limit", gateway.Totals().OverLimit)
	tr.expect(clock.armed.Load() == 0, "%d timers are left", clock.armed.Load())
	for _, host := range tr.transport.Registry().Snapshot() {
		for _, b := range host.Buckets {
			for _, window := range b.Windows {
				tr.expect(window.Used == 0, "a slot leaked: %+v", b)
			}
		}
	}
	tr.checkOrder()
	return tr.broken
}

// learnLimits makes one slow call for each key and operation. No limiter can
// keep to a limit that it has not been told.
func (tr *trial) learnLimits(r *rig.Rig, keys int) {
	for key := range keys {
		for _, op := range operations {
			r.OK(r.Do(rig.Must(http.NewRequestWithContext(riotlimit.PinKey(r.T.Context(), key), op.verb, europe+op.path, nil))))
			time.Sleep(2 * time.Minute)
		}
	}
}

func (tr *trial) watch(gateway http.RoundTripper) http.RoundTripper {
	return rig.TransportFunc(func(req *http.Request) (*http.Response, error) {
		n := int(tr.inFlight.Add(1))
		defer tr.inFlight.Add(-1)
		tr.expect(n <= tr.Concurrency, "%d requests in flight", n)
		if i, err := strconv.Atoi(req.URL.RawQuery); err == nil {
			tr.mu.Lock()
			if tr.firstAt[i].IsZero() {
				tr.firstAt[i] = time.Now()
			}
			tr.mu.Unlock()
		}
		return gateway.RoundTrip(req)
	})
}

func (tr *trial) call(ctx context.Context, i int, c plannedCall) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.CancelAfter > 0 && tr.HangUps {
		defer time.AfterFunc(c.CancelAfter, cancel).Stop()
	}
	if c.Timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	op, body := operations[c.Operation], &closeCounter{Reader: strings.NewReader("{}")}
	req := rig.Must(http.NewRequestWithContext(ctx, op.verb, fmt.Sprint(europe, op.path, "?", i), body))
	if i%2 == 0 { // otherwise the transport buffers the body
		req.GetBody = rig.Must(http.NewRequest(op.verb, europe, strings.NewReader("{}"))).GetBody
	}
	req.Header.Set("X-Riot-Token", "placeholder")
	if c.Urgent {
		req.Header.Set("X-Priority", "high")
	}
	if c.InBudget {
		req.Header.Set("X-Rate-Budget", "b")
	}
	req.Header.Set("X-Rate-Tenant", c.Tenant)
	before := req.Clone(ctx)

	resp, err := tr.transport.RoundTrip(req)
	if err == nil {
		_ = resp.Body.Close()
	}
	var refused *report.RefusedError
	tr.expect(c.Timeout > 0 || !errors.As(err, &refused), "call %d has no deadline, and was refused: %v", i, err)
	tr.expect(body.closes.Load() == 1, "the body of call %d was closed %d times", i, body.closes.Load())
	tr.expect(cmp.Equal(req.Header, before.Header) && *req.URL == *before.URL && req.Body == before.Body && (req.GetBody == nil) == (before.GetBody == nil),
		"the request of call %d was changed", i)
}

// checkOrder holds for calls that need the same slots, apart from those that are
// passed over since their reply might come too late.
func (tr *trial) checkOrder() {
	if tr.HangUps {
		return
	}
	latest := map[plannedCall]time.Time{}
	for i, c := range tr.Calls {
		if at, sent := tr.firstAt[i]; sent && c.Timeout == 0 {
			kind := plannedCall{Operation: c.Operation, Urgent: c.Urgent, InBudget: c.InBudget, Tenant: c.Tenant}
			tr.expect(!at.Before(latest[kind]), "call %d overtook an earlier one like it", i)
			latest[kind] = at
		}
	}
}

// timerCounter counts the AfterFunc timers that are armed.
type timerCounter struct {
	clockwork.Clock
	armed atomic.Int32
}

type countedTimer struct {
	clockwork.Timer
	armed *atomic.Int32
}

func (c *timerCounter) AfterFunc(d time.Duration, f func()) clockwork.Timer {
	c.armed.Add(1)
	return countedTimer{c.Clock.AfterFunc(d, func() { c.armed.Add(-1); f() }), &c.armed}
}

func (t countedTimer) Stop() bool {
	wasArmed := t.Timer.Stop()
	if wasArmed {
		t.armed.Add(-1)
	}
	return wasArmed
}

func (t countedTimer) Reset(d time.Duration) bool {
	wasArmed := t.Timer.Reset(d)
	if !wasArmed {
		t.armed.Add(1)
	}
	return wasArmed
}
