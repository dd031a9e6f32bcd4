package quota

import (
	"math"
	"time"
)

// A Reset says when a fixed window will start afresh. The zero value is long past.
type Reset struct {
	// Earliest and Latest bound it, and Likely is the estimate.
	Earliest, Likely, Latest Time
	// Inherited says that the window was open before our first request, so the estimate is a poor one.
	Inherited bool
}

// A period follows one fixed window from its opening to its reset. It serves
// timing and caution, and never lets a request past the bounds.
type period struct {
	reset Reset
	// opener is the number of our request that opened the window, or 0. sinceSend
	// counts it and those sent after it. sinceReply counts it and those sent after
	// its reply, which cannot have arrived before it.
	opener, sinceSend, sinceReply int

	seenAt          Time // when the first count of this period came
	previousHighest int
	highest         int
	newest          sighting // of the latest-sent request that has had a count
	sentSinceNewest int
}

// A sighting is the count that one request got in one window.
type sighting struct {
	Slot
	count int
	// sentAfter is how many requests have been sent since this one.
	sentAfter int
	// endedAfter is how many other requests have ended since this one was sent.
	endedAfter int
}

func (p *period) sent() { p.add(math.MaxInt, 1) }

// leaveOut takes back a request that Riot has probably not counted.
func (p *period) leaveOut(s Slot) { p.add(s.seq, -1) }

// add changes by n each tally that includes the request numbered seq.
func (p *period) add(seq, n int) {
	if seq > p.newest.seq {
		p.sentSinceNewest += n
	}
	if p.opener != 0 && seq > p.opener {
		p.sinceSend += n
		p.sinceReply += n
	}
}

// count estimates what Riot's count will be once all that we sent has arrived.
func (p *period) count() int {
	return max(p.highest, p.newest.count+p.sentSinceNewest, p.sinceSend)
}

// floor is the least that this count can be. It stops a gateway that reports
// too little from lifting the limit.
func (p *period) floor(now Time) int {
	if now >= p.reset.Earliest {
		return 0
	}
	return p.sinceReply
}

// observe follows a count, and begins a new period if it shows that the window has reset.
func (p *period) observe(now Time, s sighting, limit Limit, inFlight int) {
	switch {
	case s.count == 1 && p.floor(now) == 0: // a window cannot open twice in one span
		p.open(now, s, limit)
	case now >= p.reset.Earliest && p.fell(s, inFlight): // somebody else has opened the next window
		p.begin(now, estimateReset(now, s, limit, p.newest.sentAt+limit.Span))
	case s.sentAt >= p.reset.Latest: // the first count of all, or one after a silence
		p.begin(now, estimateReset(now, s, limit, now))
		p.reset.Inherited = p.previousHighest == 0
	case p.isFromPrevious(s, limit):
		return
	}
	p.highest = max(p.highest, s.count)
	if s.seq > p.newest.seq || s.seq == p.opener {
		p.newest, p.sentSinceNewest = s, s.sentAfter
	}
}

// fell reports whether a count is too far below the highest to be in the same window.
// A small fall is no reset, since our own requests overtake each other.
func (p *period) fell(s sighting, inFlight int) bool {
	return s.seq > p.newest.seq && s.count < p.highest/2 && s.count+s.endedAfter+inFlight < p.highest
}

// isFromPrevious holds for a late reply from the last window: it was sent before
// this period was seen, and its count is high.
func (p *period) isFromPrevious(s sighting, limit Limit) bool {
	return p.previousHighest > 0 && s.sentAt < p.seenAt && s.count > max(p.previousHighest, limit.Max)/2
}

// open begins the period of a window that one of our requests opened, between its send and its reply.
func (p *period) open(now Time, s sighting, limit Limit) {
	opened := s.sentAt + (now-s.sentAt)/5 // requests take far less time to arrive than replies take to return
	p.begin(now, Reset{Earliest: s.sentAt + limit.Span, Likely: opened + limit.Span, Latest: now + limit.Span})
	p.opener, p.sinceSend, p.sinceReply = s.seq, 1+s.sentAfter, 1
}

func (p *period) begin(now Time, reset Reset) {
	p.reset, p.seenAt = reset, now
	p.previousHighest, p.highest = p.highest, 0
	p.opener, p.sinceSend, p.sinceReply = 0, 0, 0
}

// estimateReset supposes that a window which somebody else opened has filled
// evenly. A rolling window that is full thus has no time left.
func estimateReset(now Time, s sighting, limit Limit, earliest Time) Reset {
	opened := s.sentAt - time.Duration(s.count-1)*limit.Interval()
	return Reset{Earliest: earliest, Likely: max(opened+limit.Span, earliest), Latest: now + limit.Span}
}
