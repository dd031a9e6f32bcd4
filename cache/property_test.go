package cache_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/riottest"
)

// A plan is one caller of TestCacheMakesNoCallerWorseOff.
type plan struct {
	gap    time.Duration // since the last caller
	url    string
	header []string
	// limit, if not 0, is its deadline, its longest wait or when it leaves, as kind says.
	limit time.Duration
	kind  string
}

// Whatever others do, a caller without a time limit gets its own key's reply.
func TestCacheUnderRandomCallers(t *testing.T) {
	for seed := range uint64(100) {
		s := rig.Pool("4:2", "one", "two")
		s.Latency, s.Opts = 100*ms, rig.Opts(riotlimit.WithKeyPool("one", "two"), cached, riotlimit.WithBudget("b", 0.3), riotlimit.WithConcurrency(3), riotlimit.WithRetries(9))
		s.Play(t, func(t *testing.T, r *rig.Rig) {
			rng, urls := rand.New(rand.NewPCG(seed, 0)), []string{account, urlA, account + "2", urlA + "2", account + "3"}
			want := map[string]string{}
			for _, url := range urls {
				for _, index := range []string{"0", "1"} {
					want[url+index] = r.Get(url, "X-Riot-Token-Index", index, "Cache-Control", "no-store").Body
				}
			}
			pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
			var all sync.WaitGroup
			for range 100 {
				time.Sleep(time.Duration(rng.IntN(200)) * ms)
				if rng.IntN(20) == 0 {
					r.Script(riottest.Fault{Status: 503})
				}
				ctx, cancel := context.WithCancel(t.Context())
				url, index, limit, after := pick(urls...), pick("", "0", "1"), pick("", "", "cancel", "deadline", "1s"), time.Duration(rng.IntN(2000))*ms
				header := []string{"X-Riot-Token-Index", index, "X-Priority", pick("", "", "high"), "X-Rate-Budget", pick("", "b"), "X-Rate-Tenant", pick("", "x")}
				switch limit {
				case "cancel":
					time.AfterFunc(after, cancel)
				case "deadline":
					ctx = r.Timeout(after)
				case "1s":
					header = append(header, "X-Max-Wait", limit)
				}
				all.Go(func() {
					defer cancel()
					res := r.Do(rig.Request(ctx, url, header...))
					own := res.Body == want[url+cmp.Or(index, "0")] || res.Body == want[url+cmp.Or(index, "1")]
					if !own && (limit == "" || res.Status == http.StatusOK) {
						t.Errorf("seed %d: %s with %q got status %d and error %v", seed, url, header, res.Status, res.Err)
					}
				})
			}
			all.Wait()
			time.Sleep(time.Hour)
			r.MustBeIdle()
		})
	}
}

func drawPlans(seed uint64) (plans []plan) {
	rng := rand.New(rand.NewPCG(seed, 1))
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	for range 80 {
		p := plan{
			gap:  time.Duration(rng.ExpFloat64() * float64(150*ms)),
			url:  fmt.Sprint(pick(urlA, account), rng.IntN(6)),
			kind: pick("", "", "deadline", "longest wait", "leaves"),
			header: []string{
				"X-Priority", pick("", "", "", "high"), "X-Rate-Tenant", pick("", "x", "y"), "X-Rate-Budget", pick("", "", "", "b"),
				"X-Hang", pick("", "", "", "", "", "", "", "reply", "body"),
			},
		}
		if p.kind != "" {
			p.limit = time.Duration(rng.Float64() * float64(10*second))
		}
		plans = append(plans, p)
	}
	return plans
}

// hanging is a base for which a request's X-Hang header says what never comes.
func hanging(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
	switch req.Header.Get("X-Hang") {
	case "body":
		return stalling(time.Hour)(req, gateway)
	case "reply":
		_, _ = gateway.RoundTrip(req)
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	return gateway.RoundTrip(req)
}

// playPlans returns how long each caller took to be served, or -1.
func playPlans(t *testing.T, plans []plan, extra ...riotlimit.Option) (took []time.Duration) {
	took = make([]time.Duration, len(plans))
	rig.Setup{App: "50:10", Latency: 50 * ms, Base: hanging, Opts: append(extra, riotlimit.WithBudget("b", 0.2))}.Play(t, func(_ *testing.T, r *rig.Rig) {
		r.Spend(1, urlA) // the limits are known, so a hung request is no probe
		r.Spend(1, account)
		var all sync.WaitGroup
		for i, p := range plans {
			time.Sleep(p.gap)
			ctx, leave := context.WithCancel(r.Timeout(10 * time.Minute))
			switch p.kind {
			case "deadline":
				ctx = r.Timeout(p.limit)
			case "longest wait":
				p.header = append(slices.Clip(p.header), "X-Max-Wait", p.limit.String())
			case "leaves":
				time.AfterFunc(p.limit, leave)
			}
			all.Go(func() {
				defer leave()
				start, res := r.Now(), r.Do(rig.Request(ctx, p.url, p.header...))
				if took[i] = res.At - start; res.Err != nil {
					took[i] = -1
				}
			})
		}
		all.Wait()
	})
	return took
}

// longestDelay is two hung flights and a reply. Meanwhile others may have taken the last slots of its budget.
func (p plan) longestDelay() time.Duration {
	if slices.Contains(p.header, "b") {
		return 14500 * ms
	}
	return 4500 * ms
}

// hasTimeToSpare allows for that delay. A caller who has stated its limit keeps half of its time from each flight.
func (p plan) hasTimeToSpare(needed time.Duration) bool {
	if p.kind == "leaves" || p.kind != "" && slices.Contains(p.header, "b") {
		return p.limit > needed+p.longestDelay()
	}
	return p.kind == "" || p.limit > 4*needed
}

func TestCacheMakesNoCallerWorseOff(t *testing.T) {
	checked := 0
	for seed := range uint64(200) {
		plans := drawPlans(seed)
		without, with := playPlans(t, plans), playPlans(t, plans, cached)
		for i, p := range plans {
			if without[i] < 0 || !p.hasTimeToSpare(without[i]) {
				continue
			}
			if checked++; with[i] < 0 || with[i] > without[i]+p.longestDelay() {
				t.Errorf("seed %d: %+v took %v without the cache, and %v with it", seed, p, without[i], with[i])
			}
		}
	}
	rig.Within(t, "calls that were checked", checked, 6000, 200*80)
}
