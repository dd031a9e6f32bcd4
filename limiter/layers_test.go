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

	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

const match = "https://europe.api.riotgames.com/lol/match/v5/matches/EUW1_1"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A witness is a gateway that notes the time and key of each arrival.
type witness struct {
	*riottest.Gateway
	seen []string
}

func newWitness(limit string, latency time.Duration) *witness {
	w, start := &witness{}, time.Now()
	w.Gateway = must(riottest.New(riottest.Config{
		Keys:      map[string]string{"*": limit},
		Latency:   func() (there, back time.Duration) { return 0, latency },
		OnArrival: func(a riottest.Arrival) { w.seen = append(w.seen, fmt.Sprint(a.At.Sub(start), " ", a.Key)) },
	}))
	return w
}

func (w *witness) saw(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(w.seen, want) {
		t.Errorf("the gateway saw %q, want %q", w.seen, want)
	}
}

func get(ctx context.Context, rt http.RoundTripper, url string, urgent bool) error {
	req := must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil))
	if urgent {
		req.Header.Set("X-Priority", "high")
	}
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// inOrder starts a call for each query, of which those that end in "!" are urgent.
func inOrder(t *testing.T, rt http.RoundTripper, queries ...string) {
	var all sync.WaitGroup
	for _, query := range queries {
		all.Go(func() {
			if err := get(t.Context(), rt, match+"?"+query, strings.HasSuffix(query, "!")); err != nil {
				t.Error(err)
			}
		})
		synctest.Wait()
	}
	all.Wait()
}

func TestPacerAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWitness("1:10", 0)
		inOrder(t, must(limiter.NewPacer(w, limiter.PacerConfig{})), "api_key=a", "api_key=a", "api_key=b")
		w.saw(t, "0s a", "0s b", "10s a")
	})
}

func TestSelectorAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWitness("9:10", 0)
		ring := must(limiter.NewKeyring([]string{"secret-a", "secret-b"}, nil))
		selector := limiter.NewSelector(w, limiter.SelectorConfig{Keyring: ring})
		inOrder(t, selector, "", "", "")
		w.saw(t, "0s secret-a", "0s secret-b", "0s secret-a")
		if text := fmt.Sprintf("%v %+v %#v %+v", ring, ring, ring, selector); strings.Contains(text, "secret") {
			t.Errorf("a key shows in %s", text)
		}
	})
}

func TestCapAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWitness("9:10", time.Second)
		inOrder(t, must(limiter.NewCap(w, limiter.CapConfig{InFlight: 1})), "api_key=a", "api_key=b", "api_key=c!")
		w.saw(t, "0s a", "1s c!", "2s b")
	})
}

func TestBadConfigs(t *testing.T) {
	for field, config := range map[string]limiter.PacerConfig{
		"InitialLimit": {InitialLimit: "20"},
		"QueueLength":  {QueueLength: -1},
		"Budgets":      {Budgets: map[string]float64{"b": 2}},
	} {
		if _, err := limiter.NewPacer(nil, config); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("got %v, want an error that names %s", err, field)
		}
	}
	if _, err := limiter.NewCap(nil, limiter.CapConfig{}); err == nil {
		t.Error("a cap of 0 was accepted")
	}
}

// scriptedLedger gives each claim the next wait. A negative one is an error.
type scriptedLedger struct {
	waits   []time.Duration
	settled []limiter.Settlement
}

func (l *scriptedLedger) Claim(context.Context, limiter.Claim) (limiter.Grant, error) {
	wait := l.waits[0]
	l.waits = l.waits[1:]
	if wait < 0 {
		return limiter.Grant{}, errors.New("down")
	}
	return limiter.Grant{Wait: wait, Settle: func(s limiter.Settlement) { l.settled = append(l.settled, s) }}, nil
}

func TestLedgerIsTheLastGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, ledger := newWitness("9:600", 0), &scriptedLedger{waits: []time.Duration{3 * time.Second, 0, 0, -1, time.Hour}}
		registry := limiter.NewRegistry()
		pacer := must(limiter.NewPacer(w, limiter.PacerConfig{Ledger: ledger, Registry: registry, Pacing: limiter.Bursty}))
		// The first must ask again in 3 s. The urgent one need not wait for that, and the last finds the ledger down.
		inOrder(t, pacer, "api_key=a", "api_key=a&!", "api_key=a")

		hurried, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for range 2 { // the second is refused without a claim
			var refused *report.RefusedError
			if err := get(hurried, pacer, match+"?api_key=a", true); !errors.As(err, &refused) || refused.Wait != time.Hour {
				t.Errorf("got %v, want a refusal with the ledger's wait", err)
			}
		}

		w.saw(t, "0s a", "3s a", "3s a")
		if s := ledger.settled; len(s) != 2 || s[0].App[0].Limit != 9 {
			t.Errorf("settled %+v, want two replies", s)
		}
		if used := registry.Snapshot()[0].Buckets[0].Windows[0].Used; used != 3 {
			t.Errorf("%d slots are used, want 3", used)
		}
	})
}
