package limiter_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/riotlimit/riotlimit/backoff"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// An outcome is all that a user can see of a run.
type outcome struct {
	Arrivals []string
	Stats    []report.Stats
	Events   map[string]int
}

// runStack drives the four layers, with tracing middleware in the named gap, and
// returns how many requests showed the middleware a key.
func runStack(t *testing.T, gap string) (o outcome, keysSeen int) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		o.Events = map[string]int{}
		note := func(event ...any) {
			mu.Lock()
			defer mu.Unlock()
			o.Events[fmt.Sprintln(event...)]++
		}
		hooks := report.Hooks{
			Admission: func(a report.Admission) { note(a.Outcome, a.Priority, a.Key) },
			Reply:     func(r report.Reply) { note(r.Status, r.Key, r.Took) },
			Retry:     func(r report.Retry) { note("retry", r.Status) },
		}
		trace := func(here string, next http.RoundTripper) http.RoundTripper {
			if here != gap {
				return next
			}
			return transportFunc(func(req *http.Request) (*http.Response, error) {
				if req.Header.Get("X-Riot-Token") != "" {
					mu.Lock()
					keysSeen++
					mu.Unlock()
				}
				ctx, endSpan := context.WithCancel(req.Context())
				defer endSpan()
				return next.RoundTrip(req.Clone(ctx))
			})
		}

		start := time.Now()
		gateway := must(riottest.New(riottest.Config{
			Keys:    map[string]string{"slow": "2:10", "fast": "50:10"},
			Latency: func() (there, back time.Duration) { return 0, 100 * time.Millisecond },
			OnArrival: func(a riottest.Arrival) {
				o.Arrivals = append(o.Arrivals, fmt.Sprint(a.At.Sub(start), a.Key, a.OverLimit))
			},
		}))
		var rt http.RoundTripper = must(limiter.NewCap(gateway, limiter.CapConfig{InFlight: 1}))
		rt = must(limiter.NewPacer(trace("pacer-cap", rt), limiter.PacerConfig{Hooks: hooks}))
		rt = limiter.NewSelector(trace("selector-pacer", rt), limiter.SelectorConfig{Hooks: hooks, Keyring: must(limiter.NewKeyring([]string{"slow", "fast"}, nil))})
		rt = must(backoff.NewRetrier(trace("retrier-selector", rt), backoff.Config{
			Hooks: hooks, AttemptTimeout: time.Second,
			// A retry that came just as the pause ends would race with the others for the first slot.
			Backoff: func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return 20 * time.Second },
		}))

		o.Stats = make([]report.Stats, 100)
		var all sync.WaitGroup
		for i := range o.Stats {
			all.Go(func() {
				req := must(http.NewRequest(http.MethodGet, match, nil))
				req.Header.Set("X-Priority", []string{"high", "", "", ""}[i%4])
				resp := must(rt.RoundTrip(req))
				o.Stats[i] = report.StatsOf(resp)
				_ = resp.Body.Close()
			})
			synctest.Wait()
		}
		time.Sleep(2050 * time.Millisecond)
		if err := gateway.Script(riottest.Fault{Status: 429, LimitType: "application", RetryAfter: "30"}); err != nil {
			t.Error(err)
		}
		all.Wait()
	})
	return o, keysSeen
}

func TestMiddlewareBetweenLayersChangesNothing(t *testing.T) {
	want, _ := runStack(t, "")
	if !slices.ContainsFunc(want.Stats, func(s report.Stats) bool { return s.Attempts == 2 && s.Backoff == 20*time.Second }) {
		t.Fatalf("no request met the 429: %+v", want.Stats)
	}
	// A layer learns that another lies below the middleware from its first request.
	for gap, wantKeysSeen := range map[string]int{"retrier-selector": 0, "selector-pacer": 1, "pacer-cap": 1} {
		got, keysSeen := runStack(t, gap)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-without +with):\n%s", gap, diff)
		}
		if keysSeen != wantKeysSeen {
			t.Errorf("%s saw a key %d times, want %d", gap, keysSeen, wantKeysSeen)
		}
	}
}

func TestPauseHoldsRequestsThatQueuedBeforeTheCapWasFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWitness("100:1", 100*time.Millisecond)
		places := must(limiter.NewCap(w, limiter.CapConfig{InFlight: 1}))
		slow := transportFunc(func(req *http.Request) (*http.Response, error) {
			time.Sleep(100 * time.Millisecond)
			return places.RoundTrip(req.Clone(req.Context()))
		})
		if err := w.Script(riottest.Fault{}, riottest.Fault{Status: 429, LimitType: "application", RetryAfter: "30"}); err != nil {
			t.Fatal(err)
		}
		inOrder(t, must(limiter.NewPacer(slow, limiter.PacerConfig{Pacing: limiter.Bursty})), "api_key=a", "api_key=a", "api_key=a", "api_key=a")
		w.saw(t, "100ms a", "300ms a", "30.5s a", "30.7s a")
	})
}

func TestRequestThatInheritsAContextIsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pacer http.RoundTripper
		gateway := newWitness("9:10", 0)
		pacer = must(limiter.NewPacer(transportFunc(func(req *http.Request) (*http.Response, error) {
			if !strings.HasSuffix(req.URL.Path, "/timeline") {
				_ = get(req.Context(), pacer, match+"/timeline?api_key=inner", false)
			}
			return gateway.RoundTrip(req)
		}), limiter.PacerConfig{}))
		resp := must(pacer.RoundTrip(must(http.NewRequest(http.MethodGet, match+"?api_key=outer", nil))))
		again := must(pacer.RoundTrip(resp.Request))
		gateway.saw(t, "0s inner", "0s outer", "0s inner", "0s outer")
		if a, b := report.StatsOf(resp), report.StatsOf(again); a.Attempts != 1 || a != b {
			t.Errorf("got %+v and %+v, want one attempt each", a, b)
		}
	})
}

func TestMiddlewareSeesAndSetsThePriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen []string
		pacer := must(limiter.NewPacer(newWitness("9:10", 0), limiter.PacerConfig{Hooks: report.Hooks{
			Admission: func(a report.Admission) { seen = append(seen, "admitted "+a.Priority.String()) },
		}}))
		raise := transportFunc(func(req *http.Request) (*http.Response, error) {
			level, given := priority.From(req.Context())
			seen = append(seen, fmt.Sprint(level, given))
			return pacer.RoundTrip(req.WithContext(priority.With(req.Context(), priority.High)))
		})
		inOrder(t, limiter.NewSelector(raise, limiter.SelectorConfig{}), "api_key=a", "api_key=a&!")
		if want := []string{"normal false", "admitted high", "high true", "admitted high"}; !slices.Equal(seen, want) {
			t.Errorf("got %q, want %q", seen, want)
		}
	})
}

func TestPacerOverACapCapsOtherHostsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		pacer := must(limiter.NewPacer(must(limiter.NewCap(newWitness("9:10", time.Second), limiter.CapConfig{InFlight: 4})), limiter.PacerConfig{}))
		var all sync.WaitGroup
		for range 20 {
			all.Go(func() { _ = get(t.Context(), pacer, "https://example.com/", false) })
		}
		all.Wait()
		if took := time.Since(start); took != 5*time.Second {
			t.Errorf("20 calls of 1 s took %v, want 5s", took)
		}
	})
}

func TestLayerAloneTakesTheTransportsSettings(t *testing.T) {
	const proxy, timeout = "http://proxy/{routing}", time.Second
	for name, layer := range map[string]func(http.RoundTripper) http.RoundTripper{
		"retrier": func(base http.RoundTripper) http.RoundTripper {
			return must(backoff.NewRetrier(base, backoff.Config{BaseURL: proxy, AttemptTimeout: timeout, MaxWait: time.Millisecond}))
		},
		"selector": func(base http.RoundTripper) http.RoundTripper {
			return limiter.NewSelector(base, limiter.SelectorConfig{BaseURL: proxy, AttemptTimeout: timeout})
		},
		"pacer": func(base http.RoundTripper) http.RoundTripper {
			return must(limiter.NewPacer(base, limiter.PacerConfig{BaseURL: proxy, AttemptTimeout: timeout, MaxWait: time.Millisecond}))
		},
		"cap": func(base http.RoundTripper) http.RoundTripper {
			return must(limiter.NewCap(base, limiter.CapConfig{InFlight: 1, BaseURL: proxy, AttemptTimeout: timeout, MaxWait: time.Millisecond}))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			rt := layer(transportFunc(func(req *http.Request) (*http.Response, error) {
				if !strings.HasPrefix(req.URL.String(), "http://proxy/europe/lol/") {
					t.Errorf("%s sent to %v", name, req.URL)
				}
				<-req.Context().Done()
				return nil, req.Context().Err()
			}))
			if name == "pacer" || name == "cap" { // a second call has to wait for the first
				time.AfterFunc(time.Millisecond, func() {
					var refused *report.RefusedError
					if err := get(t.Context(), rt, match, false); !errors.As(err, &refused) || refused.Outcome != report.PastMaxWait {
						t.Errorf("%s: got %v, want a refusal for the longest wait", name, err)
					}
				})
			}
			if err := get(t.Context(), rt, match, false); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != timeout {
				t.Errorf("%s: got %v after %v, want a timeout after 1s", name, err, time.Since(start))
			}
		})
	}
	if err := get(t.Context(), limiter.NewSelector(nil, limiter.SelectorConfig{BaseURL: "proxy"}), match, false); !errors.Is(err, report.ErrBadRequest) {
		t.Errorf("got %v for a bad base URL, want ErrBadRequest", err)
	}
}
