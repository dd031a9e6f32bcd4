package quota

import (
	"time"

	"github.com/gammazero/deque"
)

const (
	// LongestFlight is how long a request may go unanswered before it counts as
	// lost. It must not hold its slot for ever.
	LongestFlight = time.Minute
	// LateArrival is how long a request that ended in an error, such as a cancelled
	// one, may still be on its way to Riot. It covers several TCP retransmissions.
	LateArrival = 5 * time.Second
)

// flights tracks a bucket's requests from their send until Riot must have counted them.
type flights struct {
	sentAt  deque.Deque[Time] // by number; Never for a request that has ended
	dropped int               // how many have left the front of sentAt
	open    int
	lost    deque.Deque[Time] // when each lost request must have arrived
}

func (f *flights) len() int { return f.open + f.lost.Len() }

// last returns the number of the latest request. They count from 1.
func (f *flights) last() int { return f.dropped + f.sentAt.Len() }

func (f *flights) start(now Time) {
	f.sentAt.PushBack(now)
	f.open++
}

// finish reports whether the request was still open, and not given up for lost.
func (f *flights) finish(seq int) bool {
	if seq <= f.dropped {
		return false
	}
	f.open--
	f.sentAt.Set(seq-f.dropped-1, Never)
	for f.sentAt.Len() > 0 && f.sentAt.Front() == Never {
		f.sentAt.PopFront()
		f.dropped++
	}
	return true
}

func (f *flights) lose(at Time, seq int) {
	if f.finish(seq) {
		f.lost.PushBack(at + LateArrival)
	}
}

// popArrived removes a lost request that must have reached Riot by now, and returns by when.
func (f *flights) popArrived(now Time) (at Time, ok bool) {
	for f.sentAt.Len() > 0 && f.sentAt.Front()+LongestFlight <= now {
		f.lose(f.sentAt.Front()+LongestFlight, f.dropped+1)
	}
	if f.lost.Len() == 0 || f.lost.Front() > now {
		return 0, false
	}
	return f.lost.PopFront(), true
}
