package backoff_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/riotlimit/riotlimit/backoff"
	"github.com/riotlimit/riotlimit/report"
)

// stubborn fails in the same way every time, and notes when and with what body it was asked.
type stubborn struct {
	status     int
	retryAfter string
	err        error

	start  time.Time
	at     []time.Duration
	bodies []string
}

func (s *stubborn) RoundTrip(req *http.Request) (*http.Response, error) {
	s.at = append(s.at, time.Since(s.start))
	if req.Body != nil {
		body, _ := io.ReadAll(req.Body)
		_ = req.Body.Close()
		s.bodies = append(s.bodies, string(body))
	}
	if s.err != nil {
		return nil, s.err
	}
	return &http.Response{StatusCode: s.status, Header: http.Header{"Retry-After": {s.retryAfter}}, Body: io.NopCloser(strings.NewReader("last"))}, nil
}

type attempt struct {
	config  backoff.Config
	verb    string
	body    io.Reader
	timeout time.Duration
}

// against returns the body of the caller's response.
func (a attempt) against(t *testing.T, base *stubborn) (body string, err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		retrier, newErr := backoff.NewRetrier(base, a.config)
		if newErr != nil {
			t.Fatal(newErr)
		}
		ctx := t.Context()
		if a.timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, a.timeout)
			defer cancel()
		}
		req, _ := http.NewRequestWithContext(ctx, a.verb, "https://example.com/?api_key=secret", a.body)
		base.start = time.Now()
		var resp *http.Response
		if resp, err = retrier.RoundTrip(req); err == nil {
			defer resp.Body.Close()
			text, _ := io.ReadAll(resp.Body)
			body = string(text)
		}
	})
	return body, err
}

func TestWhatIsRetried(t *testing.T) {
	noServerErrors := attempt{config: backoff.Config{CheckRetry: backoff.RetryExceptServerErrors}}
	theirs := backoff.Config{CheckRetry: retryablehttp.DefaultRetryPolicy}
	for name, tc := range map[string]struct {
		attempt
		base stubborn
		want int
	}{
		"429":                            {attempt{}, stubborn{status: 429}, 4},
		"502":                            {attempt{}, stubborn{status: 502}, 4},
		"503":                            {attempt{}, stubborn{status: 503}, 4},
		"504 to a PUT":                   {attempt{verb: "PUT"}, stubborn{status: 504}, 4},
		"500":                            {attempt{}, stubborn{status: 500}, 4},
		"501":                            {attempt{}, stubborn{status: 501}, 1},
		"404":                            {attempt{}, stubborn{status: 404}, 1},
		"a dropped connection":           {attempt{}, stubborn{err: io.ErrUnexpectedEOF}, 4},
		"a bad certificate":              {attempt{}, stubborn{err: &tls.CertificateVerificationError{Err: io.EOF}}, 1},
		"our own refusal":                {attempt{config: theirs}, stubborn{err: &report.RefusedError{}}, 1},
		"429 to a POST":                  {attempt{verb: "POST"}, stubborn{status: 429}, 4},
		"503 to a POST":                  {attempt{verb: "POST", config: theirs}, stubborn{status: 503}, 1},
		"a dropped POST":                 {attempt{verb: "POST"}, stubborn{err: io.ErrUnexpectedEOF}, 1},
		"503, switched off":              {noServerErrors, stubborn{status: 503}, 1},
		"429 all the same":               {noServerErrors, stubborn{status: 429}, 4},
		"507 by their policy":            {attempt{config: theirs}, stubborn{status: 507}, 4},
		"one attempt":                    {attempt{config: backoff.Config{Attempts: 1}}, stubborn{status: 429}, 1},
		"the longest Retry-After":        {attempt{}, stubborn{status: 429, retryAfter: "120"}, 4},
		"a longer one":                   {attempt{}, stubborn{status: 429, retryAfter: "121"}, 1},
		"no time for another retry":      {attempt{config: backoff.Config{MaxWait: 15 * time.Second}}, stubborn{status: 429, retryAfter: "10"}, 2},
		"Cloudflare's 520":               {attempt{}, stubborn{status: 520}, 4},
		"Cloudflare's 522":               {attempt{}, stubborn{status: 522}, 4},
		"Cloudflare's 524":               {attempt{}, stubborn{status: 524}, 4},
		"its 526, for a bad certificate": {attempt{}, stubborn{status: 526}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			body, err := tc.against(t, &tc.base)
			if len(tc.base.at) != tc.want || !errors.Is(err, tc.base.err) || err == nil && body != "last" {
				t.Errorf("got %d attempts, body %q and error %v; want %d and the last outcome", len(tc.base.at), body, err, tc.want)
			}
		})
	}
}

func TestRetryPastTheDeadlineIsARefusal(t *testing.T) {
	base := &stubborn{status: 429, retryAfter: "10"}
	_, err := attempt{timeout: 15 * time.Second}.against(t, base)
	var refused *report.RefusedError
	if !errors.As(err, &refused) || len(base.at) != 2 {
		t.Fatalf("got %v after %d attempts, want a refusal after 2", err, len(base.at))
	}
	if diff := cmp.Diff(report.RefusedError{Outcome: report.PastDeadline, Limit: "wait to retry a 429", Wait: 5 * time.Second}, *refused); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWaits(t *testing.T) {
	for name, tc := range map[string]struct {
		config     backoff.Config
		retryAfter string
		want       []time.Duration // in seconds, before jitter
		jitter     float64
	}{
		"Retry-After": {retryAfter: "7", want: []time.Duration{7, 7, 7}},
		"as a date":   {config: backoff.Config{Attempts: 2}, retryAfter: "Sat, 01 Jan 2000 00:00:09 GMT", want: []time.Duration{9}},
		"doubling":    {retryAfter: "soon", want: []time.Duration{1, 2, 4}, jitter: 0.25},
		"capped":      {config: backoff.Config{MinDelay: 4 * time.Second, MaxDelay: 9 * time.Second}, want: []time.Duration{4, 8, 9}, jitter: 0.25},
		"their kind":  {config: backoff.Config{Backoff: retryablehttp.DefaultBackoff}, want: []time.Duration{1, 2, 4}},
	} {
		base := &stubborn{status: 429, retryAfter: tc.retryAfter}
		_, _ = attempt{config: tc.config}.against(t, base)
		for i, want := range tc.want {
			want *= time.Second
			if got := base.at[i+1] - base.at[i]; got < want || got > want+time.Duration(tc.jitter*float64(want)) {
				t.Errorf("%s: wait %d is %v, want %v", name, i+1, got, want)
			}
		}
	}
}

func TestBodiesAreReplayed(t *testing.T) {
	for size, wantAttempts := range map[int]int{3: 4, 1 << 20: 4, 1<<20 + 1: 1} {
		text, base := strings.Repeat("x", size), &stubborn{status: 429}
		_, _ = attempt{verb: "POST", body: iotest.HalfReader(strings.NewReader(text))}.against(t, base)
		want := make([]string, wantAttempts)
		for i := range want {
			want[i] = text
		}
		if !cmp.Equal(base.bodies, want) {
			t.Errorf("a body of %d bytes: got %d attempts, want %d with all of it", size, len(base.bodies), wantAttempts)
		}
	}
	if _, err := (attempt{verb: "POST", body: iotest.ErrReader(io.ErrClosedPipe)}).against(t, &stubborn{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the body's error", err)
	}
}

func TestPolicyErrorReplacesTheOutcomeAndShowsNoKey(t *testing.T) {
	base := &stubborn{err: &tls.CertificateVerificationError{Err: io.EOF}}
	_, err := attempt{config: backoff.Config{CheckRetry: retryablehttp.ErrorPropagatedRetryPolicy}}.against(t, base)
	if !errors.Is(err, base.err) || !strings.Contains(err.Error(), "example.com") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want the policy's error without the key", err)
	}
}
