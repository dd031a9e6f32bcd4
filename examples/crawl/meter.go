package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
)

// A meter sits below the limiter, and so sees every attempt as Riot does.
type meter struct {
	base  http.RoundTripper
	start time.Time

	mu                       sync.Mutex // guards the fields below
	requests, served, denied int
	cached                   int              // answers that took no request
	windows                  []headers.Window // from the last reply
	waits                    [2][]time.Duration
}

func (m *meter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := m.base.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests++
	if resp.StatusCode == http.StatusTooManyRequests {
		m.denied++
	} else {
		m.served++
	}
	if app := headers.Parse(resp.Header).App; app != nil {
		m.windows = app
	}
	return resp, nil
}

func (m *meter) answered(level priority.Level, stats report.Stats) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if stats.Cached {
		m.cached++
		return
	}
	m.waits[level] = append(m.waits[level], stats.Queued)
}

// showProgress redraws one line on a terminal, and otherwise prints one a second.
func (m *meter) showProgress(ctx context.Context, out io.Writer, terminal bool) {
	format, every := "%s\n", time.Second
	if terminal {
		format, every = "\r%s\x1b[K", time.Second/10
		defer fmt.Fprintln(out)
	}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			fmt.Fprintf(out, format, m.progress())
		case <-ctx.Done():
			return
		}
	}
}

func (m *meter) progress() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	line := fmt.Sprintf("%5.1fs %5d requests %5d 429s", time.Since(m.start).Seconds(), m.requests, m.denied)
	if len(m.windows) > 0 {
		const width = 20
		w := m.windows[len(m.windows)-1]
		filled := min(w.Count*width/w.Limit, width)
		line += fmt.Sprintf("  [%-*s] %d of %d in %v", width, strings.Repeat("#", filled), w.Count, w.Limit, w.Span)
	}
	return line
}

func (m *meter) summarize(out io.Writer, planned time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	took, quota := min(time.Since(m.start), planned), math.Inf(1)
	for _, w := range m.windows {
		quota = min(quota, float64(w.Limit)*math.Ceil(float64(took)/float64(w.Span)))
	}
	fmt.Fprintf(out, "\nrequests     %d\n429s         %d\n", m.requests, m.denied)
	fmt.Fprintf(out, "quota used   %.0f%% (%d of the %.0f that the windows allowed)\n", 100*float64(m.served)/quota, m.served, quota)
	fmt.Fprintf(out, "cache saved  %d requests (%.0f%% of the answers)\n", m.cached, 100*float64(m.cached)/float64(m.cached+m.served))
	for level, waits := range m.waits {
		if slices.Sort(waits); len(waits) > 0 {
			fmt.Fprintf(out, "%-12s median %v, longest %v, over %d calls that took quota\n", priority.Level(level).String()+" wait",
				waits[len(waits)/2].Round(time.Millisecond), waits[len(waits)-1].Round(time.Millisecond), len(waits))
		}
	}
}
