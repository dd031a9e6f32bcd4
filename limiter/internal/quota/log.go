package quota

import (
	"sort"
	"time"

	"github.com/gammazero/deque"
)

// Slots that free within this fraction of a window of each other are kept as one
// run. That bounds a log's size whatever the limit, and costs 0.01% of the quota.
const runsPerWindow = 10_000

// A slotLog holds the slot of each request that has ended, until one window
// length after its end. It is the first of a window's two bounds.
type slotLog struct {
	runs         deque.Deque[run]
	added, freed int
	lastRunEnds  Time // slots that free before this join the last run
}

// A run frees every slot up to and including the through-th ever added.
type run struct {
	until   Time
	through int
}

func (l *slotLog) held() int { return l.added - l.freed }

// add holds n slots for span from the given time.
func (l *slotLog) add(n int, from Time, span time.Duration) {
	if n <= 0 {
		return
	}
	l.added += n
	until := from + span
	if last := l.runs.Len() - 1; last >= 0 && until < l.lastRunEnds {
		l.runs.Set(last, run{max(until, l.runs.At(last).until), l.added})
		return
	}
	l.runs.PushBack(run{until, l.added})
	l.lastRunEnds = until + span/runsPerWindow
}

func (l *slotLog) advance(now Time) {
	for l.runs.Len() > 0 && l.runs.Front().until <= now {
		l.freed = l.runs.PopFront().through
	}
}

// freesAt returns when n of the held slots will be free, or Never if it holds fewer.
func (l *slotLog) freesAt(n int) Time {
	if n > l.held() {
		return Never
	}
	// Every run has a slot, so the answer is among the first n.
	i := sort.Search(min(n, l.runs.Len())-1, func(i int) bool { return l.runs.At(i).through-l.freed >= n })
	return l.runs.At(i).until
}
