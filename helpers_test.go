package riotlimit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	testKey   = "RGAPI-11111111-2222-3333-4444-555555555555"
	europe    = "https://europe.api.riotgames.com"
	matchPath = "/lol/match/v5/matches/EUW1_1"

	// Two operations, and the URLs that call them.
	opA, urlA = "match-v5.getMatch", europe + matchPath
	opB, urlB = "match-v5.getTimeline", europe + matchPath + "/timeline"
	account   = europe + "/riot/account/v1/accounts/by-riot-id/Some%20One/EUW"

	roomy  = "100000:10"
	ms     = time.Millisecond
	second = time.Second
)

var bursty = riotlimit.WithPacing(limiter.Bursty)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func within[T int | time.Duration](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s is %v, want %v to %v", what, got, least, most)
	}
}

func mentions(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one that mentions %q", err, word)
		}
	}
}

func refusal(t *testing.T, err error, want report.Outcome) *report.RefusedError {
	t.Helper()
	var refused *report.RefusedError
	if !errors.As(err, &refused) || refused.Outcome != want {
		t.Fatalf("got error %v, want a refusal for %s", err, want)
	}
	return refused
}

// reply builds a response from a status and pairs of header names and values.
func reply(status int, header ...string) *http.Response {
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("body"))}
	for pair := range slices.Chunk(header, 2) {
		resp.Header.Add(pair[0], pair[1])
	}
	return resp
}

// A setup describes a gateway and a transport over it.
type setup struct {
	app           string            // the limit of every key; roomy by default
	keys          map[string]string // in place of app
	methods       map[string]string
	latency       time.Duration // each way
	countsRefused bool
	// base, if set, stands between the transport and the gateway.
	base func(req *http.Request, gateway http.RoundTripper) (*http.Response, error)
	opts []riotlimit.Option
	// keyless leaves out WithKey(testKey).
	keyless bool
}

// A rig is a setup that runs in virtual time.
type rig struct {
	t         *testing.T
	gateway   *riottest.Gateway
	transport *riotlimit.Transport
	start     time.Time

	mu   sync.Mutex // guards sent
	sent []sent
}

// sent is a request as it left the transport.
type sent struct {
	at time.Duration
	*http.Request
}

// play runs a test in a bubble. It fails if a limit was broken, or a goroutine is left blocked.
func (s setup) play(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := s.build(t)
		test(t, r)
		time.Sleep(time.Minute) // requests on the wire land
		equal(t, "requests over a limit", r.gateway.Totals().OverLimit, 0)
	})
}

func (s setup) build(t *testing.T) *rig {
	if s.app == "" {
		s.app = roomy
	}
	if s.keys == nil {
		s.keys = map[string]string{"*": s.app}
	}
	if !s.keyless {
		s.opts = append([]riotlimit.Option{riotlimit.WithKey(testKey)}, s.opts...)
	}
	r := &rig{t: t, start: time.Now()}
	r.gateway = must(riottest.New(riottest.Config{
		Keys: s.keys, MethodLimits: s.methods, CountsRefused: s.countsRefused,
		Latency: func() (there, back time.Duration) { return s.latency, s.latency },
	}))
	r.transport = must(riotlimit.New(transportFunc(func(req *http.Request) (*http.Response, error) {
		r.mu.Lock()
		r.sent = append(r.sent, sent{r.now(), req})
		r.mu.Unlock()
		if s.base != nil {
			return s.base(req, r.gateway)
		}
		return r.gateway.RoundTrip(req)
	}), s.opts...))
	return r
}

func (r *rig) now() time.Duration { return time.Since(r.start) }

func (r *rig) script(faults ...riottest.Fault) {
	if err := r.gateway.Script(faults...); err != nil {
		r.t.Fatal(err)
	}
}

// with returns a rig whose requests go through a sibling. Ask r itself what was sent.
func (r *rig) with(opts ...riotlimit.Option) *rig {
	return &rig{t: r.t, gateway: r.gateway, transport: must(r.transport.With(opts...)), start: r.start}
}

func (r *rig) allSent() []sent {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.sent)
}

func (r *rig) sentTimes() []time.Duration {
	var times []time.Duration
	for _, s := range r.allSent() {
		times = append(times, s.at)
	}
	return times
}

func (r *rig) sentKeys() []string {
	var keys []string
	for _, s := range r.allSent() {
		keys = append(keys, s.Header.Get("X-Riot-Token"))
	}
	return keys
}

// A result is how a call ended.
type result struct {
	at     time.Duration
	status int
	body   string
	err    error
	resp   *http.Response
}

func request(ctx context.Context, url string, header ...string) *http.Request {
	req := must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil))
	req.Header = reply(0, header...).Header
	return req
}

func (r *rig) do(req *http.Request) result {
	resp, err := (&http.Client{Transport: r.transport}).Do(req)
	if err != nil {
		return result{at: r.now(), err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return result{r.now(), resp.StatusCode, string(body), err, resp}
}

func (r *rig) get(url string, header ...string) result {
	return r.do(request(r.t.Context(), url, header...))
}

// begin starts a request, and returns once it can go no further for now.
func (r *rig) begin(req *http.Request) (end func() result) {
	ended := make(chan result, 1)
	go func() { ended <- r.do(req) }()
	synctest.Wait()
	return sync.OnceValue(func() result { return <-ended })
}

// several begins n requests in order.
func (r *rig) several(n int, url string, header ...string) (end func() []result) {
	var ends []func() result
	for range n {
		ends = append(ends, r.begin(request(r.t.Context(), url, header...)))
	}
	return func() (all []result) {
		for _, end := range ends {
			all = append(all, end())
		}
		return all
	}
}

// ok checks that every call ended in a 200, and returns when the last did.
func (r *rig) ok(results ...result) (last time.Duration) {
	r.t.Helper()
	for _, res := range results {
		if res.err != nil || res.status != http.StatusOK {
			r.t.Errorf("got status %d and error %v, want 200", res.status, res.err)
		}
		last = max(last, res.at)
	}
	return last
}

// spend makes n calls in a row.
func (r *rig) spend(n int, url string, header ...string) (last time.Duration) {
	r.t.Helper()
	for range n {
		last = r.ok(r.get(url, header...))
	}
	return last
}

func (r *rig) timeout(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.t.Context(), d)
	r.t.Cleanup(cancel)
	return ctx
}

// appWindow returns the first window of the first key on the first host.
func (r *rig) appWindow() limiter.WindowState {
	return r.transport.Registry().Snapshot()[0].Buckets[0].Windows[0]
}

// replies is a base that answers with the given responses in turn, and then from the gateway.
func replies(all ...*http.Response) func(*http.Request, http.RoundTripper) (*http.Response, error) {
	queue := make(chan *http.Response, len(all))
	for _, resp := range all {
		queue <- resp
	}
	return func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		select {
		case resp := <-queue:
			return resp, nil
		default:
			return gateway.RoundTrip(req)
		}
	}
}

func counted(limit, count string) *http.Response {
	return reply(http.StatusOK, "X-App-Rate-Limit", limit, "X-App-Rate-Limit-Count", count)
}

func opts(all ...riotlimit.Option) []riotlimit.Option { return all }

var high = []string{"X-Priority", "high"}

// work gives a list of n different matches to a pool of workers, who skip a call that
// fails. It returns how many were lost. A timeout of 0 is none.
func (r *rig) work(n, workers int, timeout time.Duration) (lost int) {
	var all sync.WaitGroup
	var taken, failed atomic.Int64
	client := &http.Client{Transport: r.transport, Timeout: timeout}
	for range workers {
		all.Go(func() {
			for i := taken.Add(1); i <= int64(n); i = taken.Add(1) {
				resp, err := client.Get(fmt.Sprint(urlA, i))
				if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
					failed.Add(1)
				}
			}
		})
	}
	all.Wait()
	return int(failed.Load())
}

// broken is a base for which every URL that holds the given text gives a 500.
func broken(text string) func(*http.Request, http.RoundTripper) (*http.Response, error) {
	return func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		resp, err := gateway.RoundTrip(req)
		if err == nil && resp.StatusCode == http.StatusOK && strings.Contains(req.URL.String(), text) {
			resp.StatusCode = http.StatusInternalServerError
		}
		return resp, err
	}
}
