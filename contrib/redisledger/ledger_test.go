package redisledger_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/cache"
	"github.com/riotlimit/riotlimit/contrib/redisledger"
	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

const (
	key    = "RGAPI-secret"
	match  = "https://europe.api.riotgames.com/lol/match/v5/matches/EUW1_1"
	ms     = time.Millisecond
	second = time.Second
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func within[T int | float64 | time.Duration](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s is %v, want %v to %v", what, got, least, most)
	}
}

// A bridge is a miniredis that runs on a bubble's time. Sockets cannot be in the
// bubble, so it hands each script to a goroutine outside.
type bridge struct {
	redis.Scripter
	server        *miniredis.Miniredis
	trips         atomic.Int64
	down, stalled atomic.Bool
	resends       atomic.Bool // each script runs twice, as when its first reply is lost
	roundTrip     time.Duration

	mu   sync.Mutex // one script at a time
	jobs chan func()
	done chan *redis.Cmd
	now  time.Time
}

func newBridge(t *testing.T) *bridge {
	server := miniredis.RunT(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	b := &bridge{Scripter: client, server: server, jobs: make(chan func()), done: make(chan *redis.Cmd)}
	go func() {
		for job := range b.jobs {
			job()
		}
	}()
	t.Cleanup(func() {
		close(b.jobs)
		_ = client.Close()
	})
	return b
}

func (b *bridge) outside(ctx context.Context, run func(context.Context) *redis.Cmd) *redis.Cmd {
	switch b.trips.Add(1); {
	case b.stalled.Load():
		<-ctx.Done()
		fallthrough
	case b.down.Load():
		return redis.NewCmdResult(nil, errors.New("connection refused"))
	}
	time.Sleep(b.roundTrip)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.catchUp()
	b.jobs <- func() {
		if b.resends.Load() {
			run(context.Background())
		}
		b.done <- run(context.Background())
	}
	return <-b.done
}

func (b *bridge) catchUp() {
	if now := time.Now(); now != b.now {
		b.server.SetTime(now)
		b.server.FastForward(now.Sub(b.now))
		b.now = now
	}
}

func (b *bridge) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	return b.outside(ctx, func(ctx context.Context) *redis.Cmd { return b.Scripter.Eval(ctx, script, keys, args...) })
}

func (b *bridge) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	return b.outside(ctx, func(ctx context.Context) *redis.Cmd { return b.Scripter.EvalSha(ctx, sha, keys, args...) })
}

// A fleet is processes that share a gateway and a Redis, and nothing else.
type fleet struct {
	*bridge
	gateway *riottest.Gateway
	log     logBuffer
}

type logBuffer struct {
	sync.Mutex
	strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.Builder.Write(p)
}

func play(t *testing.T, limit string, test func(*testing.T, *fleet)) {
	f := &fleet{bridge: newBridge(t)}
	synctest.Test(t, func(t *testing.T) {
		f.gateway = must(riottest.New(riottest.Config{Keys: map[string]string{key: limit}, Latency: latency()}))
		test(t, f)
		time.Sleep(time.Minute) // requests on the wire land
	})
}

func latency() func() (there, back time.Duration) {
	rng := rand.New(rand.NewPCG(1, 0))
	return func() (there, back time.Duration) {
		return 15*ms + time.Duration(rng.ExpFloat64()*float64(10*ms)), 35*ms + time.Duration(rng.ExpFloat64()*float64(60*ms))
	}
}

func (f *fleet) ledger() *redisledger.Ledger {
	return redisledger.New(f.bridge, redisledger.Config{Logger: slog.New(slog.NewTextHandler(&f.log, nil))})
}

func (f *fleet) process(opts ...riotlimit.Option) http.RoundTripper {
	return must(riotlimit.New(f.gateway, append(opts, riotlimit.WithKey(key), riotlimit.WithLedger(f.ledger()))...))
}

func get(ctx context.Context, rt http.RoundTripper) (report.Stats, error) {
	resp, err := rt.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, match, nil)))
	if err != nil {
		return report.Stats{}, err
	}
	return report.StatsOf(resp), resp.Body.Close()
}

// A demand is a process's workers, and how long each rests between calls.
type demand struct {
	workers int
	rest    time.Duration
}

// crawl returns how many calls ended before ctx did.
func (d demand) crawl(ctx context.Context, rt http.RoundTripper) int {
	var all sync.WaitGroup
	var calls atomic.Int64
	for range d.workers {
		all.Go(func() {
			for ctx.Err() == nil {
				if _, err := get(ctx, rt); err == nil {
					calls.Add(1)
				}
				time.Sleep(d.rest)
			}
		})
	}
	all.Wait()
	return int(calls.Load())
}

func (f *fleet) crawl(t *testing.T, length time.Duration, demands ...demand) (calls []int) {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(length, cancel)
	calls = make([]int, len(demands))
	var all sync.WaitGroup
	for i, d := range demands {
		all.Go(func() {
			time.Sleep(time.Duration(i) * 700 * ms) // later ones join a key that is in use
			calls[i] = d.crawl(ctx, f.process())
		})
	}
	all.Wait()
	return calls
}

func TestEightProcessesShareAKey(t *testing.T) {
	for name, demands := range map[string][]demand{
		"equal demand":   slices.Repeat([]demand{{workers: 10}}, 8),
		"one wants most": append([]demand{{workers: 50}}, slices.Repeat([]demand{{1, 5 * second}}, 7)...),
	} {
		t.Run(name, func(t *testing.T) {
			play(t, "100:10", func(t *testing.T, f *fleet) {
				calls := f.crawl(t, 2*time.Minute, demands...)
				totals := f.gateway.Totals()
				within(t, "429s", totals.OverLimit, 0, 0)
				within(t, "requests", totals.Requests, 1200*95/100, 1200)
				within(t, "the fewest calls of a process", slices.Min(calls), 15, 150)
				// A claim and a settlement for each request, and the claims that had to wait.
				within(t, "round trips", int(f.trips.Load()), 0, 4*totals.Requests)
			})
		})
	}
}

// TestSiteBesideWorkers prints figures for docs/processes.md.
func TestSiteBesideWorkers(t *testing.T) {
	for name, tc := range map[string]struct {
		limit                    string
		length, between, longest time.Duration
		calls, quota             int
		unused                   float64
	}{
		"production":  {"500:10", time.Minute, 2900 * ms, 500 * ms, 10, 3000, 6},
		"development": {riottest.DevelopmentLimit, 30 * time.Minute, 29 * second, 3 * second, 3, 1500, 12},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, tc.limit, func(t *testing.T, f *fleet) {
				waits := make(chan time.Duration, tc.quota)
				site := f.process(riotlimit.WithDefaultPriority(priority.High))
				var visits sync.WaitGroup
				for at := tc.between; at < tc.length; at += tc.between {
					for range tc.calls {
						visits.Go(func() {
							time.Sleep(at)
							waits <- must(get(t.Context(), site)).Queued
						})
					}
				}
				f.crawl(t, tc.length, slices.Repeat([]demand{{workers: 50}}, 3)...)
				visits.Wait()

				var all []time.Duration
				for len(waits) > 0 {
					all = append(all, <-waits)
				}
				slices.Sort(all)
				p99, unused := all[(len(all)-1)*99/100], 100*(1-float64(f.gateway.Totals().Requests)/float64(tc.quota))
				t.Logf("%.2f%% unused, urgent p99 %v", unused, p99)
				within(t, "429s", f.gateway.Totals().OverLimit, 0, 0)
				within(t, "unused %", unused, 0, tc.unused)
				within(t, "urgent p99", p99, 0, tc.longest)
			})
		})
	}
}

func TestNewProcessFindsTheResetOfAFullWindow(t *testing.T) {
	play(t, "10:60", func(t *testing.T, f *fleet) {
		worker := f.process(riotlimit.WithDefaultPriority(priority.High))
		for range 9 {
			must(get(t.Context(), worker))
		}
		time.Sleep(50 * second)
		site := f.process(riotlimit.WithDefaultPriority(priority.High))
		must(get(t.Context(), site))
		within(t, "wait", must(get(t.Context(), site)).Queued, 8*second, 10*second)
		within(t, "429s", f.gateway.Totals().OverLimit, 0, 0)
	})
}

func TestRepliesDuringAnOutageAreSettledAfterIt(t *testing.T) {
	play(t, riottest.DevelopmentLimit, func(t *testing.T, f *fleet) {
		first := f.process(riotlimit.WithDefaultPriority(priority.High))
		must(get(t.Context(), first))
		time.Sleep(2 * second)
		for range 20 {
			go func() { must(get(t.Context(), first)) }()
		}
		synctest.Wait()
		f.down.Store(true)
		time.Sleep(second)
		f.down.Store(false)
		time.Sleep(2 * second)
		within(t, "another process's wait", must(get(t.Context(), f.process())).Queued, 0, 0)
	})
}

func TestScriptsAreSafeToRepeat(t *testing.T) {
	play(t, "3:10", func(t *testing.T, f *fleet) {
		f.resends.Store(true)
		process := f.process(riotlimit.WithDefaultPriority(priority.High))
		for range 3 {
			within(t, "wait", must(get(t.Context(), process)).Queued, 0, 0)
		}
		within(t, "slots", len(must(f.server.ZMembers(f.server.Keys()[0]))), 3, 3)
	})
}

// Without a ledger, this fleet draws a 429 or two in about 3 runs of 100.
func TestLostDataDrawsNoMore429sThanNoLedger(t *testing.T) {
	for name, lose := range map[string]func(*miniredis.Miniredis){
		"flushed": (*miniredis.Miniredis).FlushAll,
		"evicted": func(s *miniredis.Miniredis) { s.Del(s.Keys()[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, "200:10", func(t *testing.T, f *fleet) {
				for _, at := range []time.Duration{24 * second, 39 * second} {
					time.AfterFunc(at, func() { lose(f.server) })
				}
				f.crawl(t, time.Minute, slices.Repeat([]demand{{workers: 20}}, 3)...)
				within(t, "429s", f.gateway.Totals().OverLimit, 0, 2)
			})
		})
	}
}

func TestCallerDoesNotWaitForAStalledRedis(t *testing.T) {
	play(t, "100:10", func(t *testing.T, f *fleet) {
		f.stalled.Store(true)
		process, start := f.process(), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 500*ms)
		defer cancel()
		if _, err := get(ctx, process); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 500*ms {
			t.Errorf("got %v after %v, want the deadline after 500ms", err, time.Since(start))
		}
		time.Sleep(5 * second)
		within(t, "wait once Redis is known to be down", must(get(t.Context(), process)).Queued, 0, 0)
		time.Sleep(2 * time.Minute) // the retries end
	})
}

func TestStallWhileSettlingLeavesTheCallerItsTime(t *testing.T) {
	const untilTheReply = 200 * ms
	for name, tc := range map[string]struct {
		timeout, riotDelay, within time.Duration
		want                       error
	}{
		"a reply":               {timeout: 500 * ms, within: untilTheReply + 30*ms},
		"a reply, just in time": {timeout: 210 * ms, within: untilTheReply + ms},
		"a distant deadline":    {timeout: time.Hour, within: untilTheReply + 100*ms},
		"no reply":              {timeout: 500 * ms, riotDelay: 10 * second, within: 500 * ms, want: context.DeadlineExceeded},
	} {
		for layers, options := range map[string][]riotlimit.Option{"": nil, ", with a cache": {riotlimit.WithCache(cache.Config{})}} {
			t.Run(name+layers, func(t *testing.T) {
				play(t, "100:10", func(t *testing.T, f *fleet) {
					f.gateway = must(riottest.New(riottest.Config{
						Latency:   func() (there, back time.Duration) { return 0, untilTheReply + tc.riotDelay },
						OnArrival: func(riottest.Arrival) { f.stalled.Store(true) },
					}))
					ctx, cancel := context.WithTimeout(t.Context(), tc.timeout)
					defer cancel()
					start := time.Now()
					if _, err := get(ctx, f.process(options...)); !errors.Is(err, tc.want) {
						t.Errorf("got %v, want %v", err, tc.want)
					}
					within(t, "the call", time.Since(start), 0, tc.within)

					f.stalled.Store(false)
					time.Sleep(10 * second)
					within(t, "requests still in flight", f.leases(), 0, 0)
				})
			})
		}
	}
}

// leases counts the requests that Redis takes to be in flight, since they are not settled.
func (f *fleet) leases() (n int) {
	for _, endsAt := range must(f.server.SortedSet(f.server.Keys()[0])) {
		if time.Until(time.UnixMilli(int64(endsAt))) > 30*second {
			n++
		}
	}
	return n
}

// A script may exit as soon as its last call returns, also after Ctrl-C.
func TestCallIsSettledWhenItReturns(t *testing.T) {
	for _, cancelAfter := range []time.Duration{time.Minute, 60 * ms} {
		play(t, "100:10", func(t *testing.T, f *fleet) {
			f.roundTrip = 20 * ms
			ctx, cancel := context.WithTimeout(t.Context(), 5*second)
			defer time.AfterFunc(cancelAfter, cancel).Stop()
			if _, err := get(ctx, f.process()); errors.Is(err, context.Canceled) != (cancelAfter < second) {
				t.Errorf("got %v with a cancellation after %v", err, cancelAfter)
			}
			within(t, "requests still in flight", f.leases(), 0, 0)
		})
	}
}

func TestPauseIsShared(t *testing.T) {
	play(t, "100:10", func(t *testing.T, f *fleet) {
		if err := f.gateway.Script(riottest.Fault{Status: 429, LimitType: "application", RetryAfter: "30"}); err != nil {
			t.Fatal(err)
		}
		must(get(t.Context(), f.process(riotlimit.WithRetries(0))))
		_, err := get(t.Context(), f.process(riotlimit.WithMaxWait(second)))
		if refused := (*report.RefusedError)(nil); !errors.As(err, &refused) || refused.Wait != 30*second {
			t.Errorf("got %v, want a refusal with a wait of 30s", err)
		}
		within(t, "another process's wait", must(get(t.Context(), f.process())).Queued, 29*second, 30*second)
	})
}

func TestFullMethodHoldsUpNoOther(t *testing.T) {
	play(t, "5:1", func(t *testing.T, f *fleet) {
		if err := f.gateway.SetMethodLimit("match-v5.getMatch", "20:3600"); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		late := f.process(riotlimit.WithPacing(limiter.Bursty))
		must(get(ctx, late))
		go demand{workers: 1}.crawl(ctx, f.process(riotlimit.WithPacing(limiter.Bursty)))
		time.Sleep(time.Minute)
		go demand{workers: 10}.crawl(ctx, late) // it does not know that the method is full
		time.Sleep(second)

		resp := must(late.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, match+"/timeline", nil))))
		defer resp.Body.Close()
		within(t, "wait of another operation", report.StatsOf(resp).Queued, 0, 0)
		time.Sleep(time.Hour)
		within(t, "requests in two windows", f.gateway.Totals().Requests, 2*(20-4), 41) // less the margin
		within(t, "429s", f.gateway.Totals().OverLimit, 0, 0)
	})
}

func TestKilledProcessCostsItsSlotsForAWhile(t *testing.T) {
	play(t, "2:10", func(t *testing.T, f *fleet) {
		must(get(t.Context(), f.process()))
		hash := strings.FieldsFunc(f.server.Keys()[0], func(r rune) bool { return r == '{' || r == ':' })[2]
		time.Sleep(11 * second)
		for range 2 { // claimed, and never settled
			must(f.ledger().Claim(t.Context(), limiter.Claim{Key: hash, Host: "europe", Operation: "other", Lease: 65 * second}))
		}
		within(t, "the next wait", must(get(t.Context(), f.process())).Queued, 65*second, 90*second)
	})
}

func TestOutageOfRedis(t *testing.T) {
	for _, kind := range []string{"down", "stalled"} {
		t.Run(kind, func(t *testing.T) {
			play(t, "100:10", func(t *testing.T, f *fleet) {
				broken := map[string]*atomic.Bool{"down": &f.down, "stalled": &f.stalled}[kind]
				time.AfterFunc(40*second, func() { broken.Store(true) })
				time.AfterFunc(80*second, func() {
					f.server.FlushAll()
					broken.Store(false)
				})
				f.crawl(t, 2*time.Minute, slices.Repeat([]demand{{workers: 10}}, 3)...)
				totals := f.gateway.Totals()
				t.Logf("%+v", totals)
				within(t, "429s", totals.OverLimit, 0, 6)
				within(t, "requests", totals.Requests, 1200*85/100, 1206)
				log := f.log.String()
				within(t, "warnings from three processes", strings.Count(log, "unavailable"), 3, 3)
				within(t, "notes of rejoining", strings.Count(log, "is back"), 3, 3)
			})
		})
	}
}

// TestStoredLayout pins version 1 of the layout, which docs/processes.md describes.
func TestStoredLayout(t *testing.T) {
	play(t, "100:10,900:600", func(t *testing.T, f *fleet) {
		must(get(t.Context(), f.process()))
		const account = "riotlimit:v1:{cb75621ab4ee3e49511f6ee31de1b14d:europe}:"
		var got []string
		for _, name := range f.server.Keys() {
			what := f.server.HGet(name, "limits")
			if members, err := f.server.ZMembers(name); err == nil {
				what = fmt.Sprint(len(members), " slot")
			}
			got = append(got, fmt.Sprint(strings.TrimPrefix(name, account), " ", what, " ", f.server.TTL(name).Round(10*second)))
		}
		want := []string{
			"app:slots 1 slot 10m0s", "app:state 100:10,900:600 10m0s",
			"method:match-v5.getMatch:slots 1 slot 1m0s", "method:match-v5.getMatch:state 2000:10 1m0s",
		}
		if !slices.Equal(got, want) || strings.Contains(f.server.Dump(), key) {
			t.Errorf("Redis holds\n%q, want\n%q and no key", got, want)
		}
		time.Sleep(11 * time.Minute)
		f.catchUp()
		within(t, "keys left", len(f.server.Keys()), 0, 0)
	})
}

// TestVersion1RecordsAreHonoured starts from what 8daec69 stores: slots that have
// ended, one that is booked for later, the limits, and a pause.
func TestVersion1RecordsAreHonoured(t *testing.T) {
	const bucket = "riotlimit:v1:{cb75621ab4ee3e49511f6ee31de1b14d:europe}:app:"
	for name, tc := range map[string]struct {
		ends        []time.Duration
		pause, want time.Duration
	}{
		"slots":     {ends: []time.Duration{-4 * second, -second}, want: 6 * second},
		"a booking": {ends: []time.Duration{-3 * second, 70 * second}, want: 7 * second},
		"a pause":   {pause: 25 * second, want: 25 * second},
	} {
		play(t, "2:10", func(t *testing.T, f *fleet) {
			in := func(d time.Duration) int64 { return time.Now().Add(d).UnixMilli() }
			for i, end := range tc.ends {
				must(f.server.ZAdd(bucket+"slots", float64(in(end)), fmt.Sprint("request", i)))
			}
			f.server.HSet(bucket+"state", "limits", "2:10", "paused_until", fmt.Sprint(in(tc.pause)), "since", fmt.Sprint(in(-time.Hour)))
			within(t, "the wait for "+name, must(get(t.Context(), f.process())).Queued, tc.want, tc.want)
		})
	}
}

func TestUnsentClaimIsFreed(t *testing.T) {
	play(t, "1:1", func(t *testing.T, f *fleet) {
		claim := limiter.Claim{Key: "k", Host: "h", App: []headers.Window{{Limit: 1, Span: time.Minute}}, Lease: time.Minute}
		first := must(f.ledger().Claim(t.Context(), claim))
		if second := must(f.ledger().Claim(t.Context(), claim)); second.Settle != nil || second.Wait.Round(time.Second) != time.Minute {
			t.Errorf("got %+v for a full window, want no slot and a minute", second)
		}
		first.Settle(limiter.Settlement{Unsent: true})
		if third := must(f.ledger().Claim(t.Context(), claim)); third.Settle == nil {
			t.Errorf("got %+v for an empty window, want a slot", third)
		}
	})
}
