package limiter

import (
	"time"

	"github.com/gammazero/deque"
)

const (
	// A request unanswered for this long has ended in an error. It must not
	// hold a probe or a slot for ever.
	longestFlight = time.Minute
	// A request that ended in an error, such as a cancelled one, may still be
	// on its way to Riot. It stays in flight for this much longer, which covers
	// several TCP retransmissions.
	lostMargin = 5 * time.Second
)

// flights tracks a host's requests from their send until Riot must have counted them.
type flights struct {
	open  deque.Deque[flight] // in order of sending; ended ones have no chain
	first int                 // the number of the first of them
	lost  deque.Deque[flight] // those that ended in an error
}

type flight struct {
	chain  chain
	endsAt moment
}

// next returns the number that the next flight will have.
func (f *flights) next() int { return f.first + f.open.Len() }

// start returns the number of a new flight.
func (f *flights) start(c chain, now moment) int {
	f.open.PushBack(flight{c, now + longestFlight})
	return f.next() - 1
}

// finish reports whether the flight was still open, and had not been given up for lost.
func (f *flights) finish(seq int) bool {
	if seq < f.first {
		return false
	}
	f.open.At(seq - f.first).chain.method().probing = false
	f.open.Set(seq-f.first, flight{})
	for f.open.Len() > 0 && f.open.Front().chain == nil {
		f.open.PopFront()
		f.first++
	}
	return true
}

// lose ends a flight that had no reply.
func (f *flights) lose(seq int, c chain, at moment) {
	if f.finish(seq) {
		f.lost.PushBack(flight{c, at + lostMargin})
	}
}

func (f *flights) expire(now moment) {
	for f.open.Len() > 0 && f.open.Front().endsAt <= now {
		oldest := f.open.Front()
		f.lose(f.first, oldest.chain, oldest.endsAt)
	}
	for f.lost.Len() > 0 && f.lost.Front().endsAt <= now {
		landed := f.lost.PopFront()
		for _, b := range landed.chain {
			b.end(1, landed.endsAt)
		}
	}
}

// nextExpiry returns when expire will next have work.
func (f *flights) nextExpiry() moment {
	at := never
	if f.open.Len() > 0 {
		at = f.open.Front().endsAt
	}
	if f.lost.Len() > 0 {
		at = min(at, f.lost.Front().endsAt)
	}
	return at
}
