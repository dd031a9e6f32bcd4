package main

import (
	"cmp"
	_ "embed"
	"html/template"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/limiter"
)

// mostRows bounds each host's table. /metrics has the rest.
const mostRows = 40

var (
	//go:embed front.html
	frontSource   string
	frontTemplate = template.Must(template.New("front").Funcs(template.FuncMap{"seconds": wholeSeconds}).Parse(frontSource))
)

// A frontPage says what the relay is, and how its limits stand.
type frontPage struct {
	Demo, Swagger bool
	// snapshot returns what the metrics cover, and is nil while they are off.
	snapshot func() []limiter.HostState
}

func (p frontPage) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	_ = frontTemplate.Execute(w, p) // it fails only if the client has left
}

// Metrics reports whether the metrics are on.
func (p frontPage) Metrics() bool { return p.snapshot != nil }

// A hostTable is a host with at most mostRows of its buckets.
type hostTable struct {
	limiter.HostState
	Omitted int
}

// Hosts returns the tables, without the buckets of which nothing is known. The metrics must be on.
func (p frontPage) Hosts() []hostTable {
	var tables []hostTable
	for _, h := range p.snapshot() {
		h.Buckets = slices.DeleteFunc(h.Buckets, func(b limiter.BucketState) bool { return len(b.Windows) == 0 && b.Pause == 0 })
		slices.SortStableFunc(h.Buckets, func(a, b limiter.BucketState) int { return cmp.Compare(rank(a), rank(b)) })
		omitted := max(len(h.Buckets)-mostRows, 0)
		h.Buckets = h.Buckets[:len(h.Buckets)-omitted]
		tables = append(tables, hostTable{h, omitted})
	}
	return tables
}

// rank puts first the rows that a full table must not lose: application limits, and then what holds requests up.
func rank(b limiter.BucketState) int {
	switch {
	case b.Operation == "":
		return 0
	case b.Pause > 0, slices.ContainsFunc(b.Windows, func(w limiter.WindowState) bool { return w.Remaining == 0 }):
		return 1
	}
	return 2
}

// wholeSeconds rounds up, so that a wait never shows as 0 while it lasts.
func wholeSeconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
