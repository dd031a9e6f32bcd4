package workload

import (
	"flag"
	"fmt"
	"slices"
	"testing"
)

var seeds = flag.Int("seeds", 1, "play each workload with seeds 1 to this")

// Goroutines are scheduled differently each time, so one run says too little
// about quota and waits. 429s and failed calls are checked on every run.
const seedsForTargets = 3

// TestWorkloads prints the table in docs/performance.md.
func TestWorkloads(t *testing.T) {
	fmt.Println("| Workload | 429s | Failed | Unused % | Urgent p99, s | Job, s |\n| --- | --: | --: | --: | --: | --: |")
	for _, w := range workloads {
		t.Run(w.name, func(t *testing.T) {
			var overLimit, failed, unused, urgentP99, seconds float64
			for seed := 1; seed <= *seeds; seed++ {
				r, n := play(t, w, uint64(seed)), float64(*seeds)
				overLimit += float64(r.overLimit) / n
				failed += float64(r.failed) / n
				unused += 100 * (1 - float64(r.served)/float64(w.quota)) / n
				urgentP99 += r.urgentP99() / n
				seconds += r.took.Seconds() / n
			}
			cell := func(name string, got, most float64) string {
				if got > most {
					t.Errorf("%s is %.2f, want at most %g", name, got, most)
				}
				return fmt.Sprintf("%.2f", got)
			}
			optional := func(name string, got, most float64) string {
				switch {
				case most == 0:
					return ""
				case *seeds < seedsForTargets:
					return fmt.Sprintf("%.2f", got)
				}
				return cell(name, got, most)
			}
			fmt.Printf("| %s | %s | %s | %s | %s | %s |\n", w.name, cell("429s", overLimit, w.overLimit), cell("failed", failed, 0),
				optional("unused", unused, w.unused), optional("urgent p99", urgentP99, w.urgentP99), optional("job", seconds, w.seconds))
		})
	}
}

func (r result) urgentP99() float64 {
	if len(r.urgentWaits) == 0 {
		return 0
	}
	slices.Sort(r.urgentWaits)
	return r.urgentWaits[(len(r.urgentWaits)-1)*99/100].Seconds()
}
