package workload

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seeds       = flag.Int("seeds", 0, "play each workload with seeds 1 to this, and enforce all of its targets")
	besidePlain = flag.Bool("plain", false, "also print the scores of a plain limiter; for TestJobs and TestNeighbours")
)

// A score is one figure of a run. Lower is better.
type score string

const (
	overLimit score = "429s"
	failed    score = "failed"
	unused    score = "unused %"
	peak      score = "peak" // the busiest slice of time, as a multiple of the mean
	urgentP99 score = "urgent p99, s"
	job       score = "job, s"
	lost      score = "calls lost"   // those with a time limit; the others count as failed
	viewsLost score = "views lost %" // pages, or other groups of calls, that were not complete
	skew      score = "skew"         // calls of the best served process for each of the worst served
	faults    score = "requests into the outage"
	spent     score = "requests for each answer"
)

// scores hold a figure for some scores. As a workload's targets, they hold the most that
// each may be, as a mean over seeds. 429s and failed calls must be 0 unless they are named.
type scores map[score]float64

type result struct {
	overLimit, failed, lost, faults int
	hasTimeLimits                   bool
	served                          map[int]int // calls that ended in a 200, by process
	arrivals                        []arrival
	urgentWaits, jobs               []time.Duration
	views, viewsLost                int
}

type arrival struct {
	at     time.Duration
	urgent bool
}

func (r result) score(w workload, s score) float64 {
	all, served := slices.Collect(maps.Values(r.served)), 0.0
	for _, n := range all {
		served += float64(n)
	}
	switch s {
	case overLimit:
		return float64(r.overLimit)
	case failed:
		return float64(r.failed)
	case unused:
		return 100 * (1 - served/float64(w.quota))
	case peak:
		return r.peak(w)
	case urgentP99:
		return quantile(r.urgentWaits, 0.99)
	case job:
		return quantile(r.jobs, 0.9)
	case lost:
		return float64(r.lost)
	case viewsLost:
		return 100 * float64(r.viewsLost) / float64(r.views)
	case skew:
		return float64(slices.Max(all)) / float64(slices.Min(all))
	case faults:
		return float64(r.faults)
	}
	return float64(len(r.arrivals)) / served
}

// peak leaves out the first ten minutes, and with them the opening burst.
func (r result) peak(w workload) float64 {
	const from = 10 * minute
	counts, total := make([]float64, (w.length-from)/w.slice), 0.0
	for _, a := range r.arrivals {
		if a.at >= from && a.at < w.length {
			counts[(a.at-from)/w.slice]++
			total++
		}
	}
	return slices.Max(counts) * float64(len(counts)) / total
}

// quantile panics if nothing was timed, so that such a run cannot pass.
func quantile(times []time.Duration, q float64) float64 {
	slices.Sort(times)
	return times[int(q*float64(len(times)-1))].Seconds()
}

// judge prints the rows of docs/performance.md. Goroutines are scheduled
// differently each time, so one run says too little about most scores. Without
// -seeds it plays once, and enforces only the targets of 0.
func judge(t *testing.T, workloads []workload) {
	for _, w := range workloads {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			want := scores{overLimit: 0, failed: 0}
			maps.Copy(want, w.want)
			got := means(t, w, want)
			got.check(t, want)
			t.Logf("%s | %v", w.name, got)
			if w.plain = true; *besidePlain && len(w.keys) == 1 {
				t.Logf("%s, plain | %v", w.name, means(t, w, want))
			}
		})
	}
}

// means returns the wanted scores over the seeds, and the calls lost if any had a time limit.
func means(t *testing.T, w workload, want scores) scores {
	mean, runs := scores{}, max(*seeds, 1)
	for seed := range runs {
		r := play(t, w, uint64(seed+1))
		scored := maps.Clone(want)
		if r.hasTimeLimits {
			scored[lost] = 0
		}
		for s := range scored {
			mean[s] += r.score(w, s) / float64(runs)
		}
	}
	return mean
}

func (got scores) check(t *testing.T, want scores) {
	for s, most := range want {
		if met := got[s] <= most; !met && (*seeds > 0 || most == 0) {
			t.Errorf("%s is %.2f, want at most %g", s, got[s], most)
		}
	}
}

func (got scores) String() string {
	var row []string
	for _, s := range slices.Sorted(maps.Keys(got)) {
		row = append(row, fmt.Sprintf("%s %.2f", s, got[s]))
	}
	return strings.Join(row, " | ")
}
