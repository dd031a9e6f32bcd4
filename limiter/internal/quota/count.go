package quota

// A countBound bounds Riot's count from the counts in its replies. It is the
// second of a window's two bounds, and leaves out the requests in flight.
//
// Of the requests that have ended, one was counted last, and Riot's count has
// since grown only by requests that are in flight or gave no count. We cannot
// tell which was last, but we can rule replies out: one that came back before
// another request was sent was counted before that request.
//
// So it works in rounds. A round begins with a send, and ends with the first
// count for that request or a later one. Every reply from before the round is
// then ruled out. Sends are ordered by number, since a fake clock makes ties.
type countBound struct {
	known bool // a count has been seen

	candidates replies // those that may have been counted last
	round      replies // those that came during this round
	inRound    bool
	firstSend  int // the number of the send that began this round

	// tightest is the least bound that any single reply gives: its count, plus
	// every other request that has ended since it was sent. It shows a reset at
	// once, but holds only for the key's only user. 0 means none.
	tightest int
	// expected is the highest count that a request of this round can get if
	// nobody else uses the key.
	expected int
}

// replies summarises a set of replies, one of which was counted last.
type replies struct{ highest, uncounted int }

// bound means nothing until a count is known.
func (c *countBound) bound() int {
	bound := c.candidates.highest + c.candidates.uncounted
	if c.tightest != 0 {
		bound = min(bound, c.tightest)
	}
	return bound
}

// sent notes the send numbered seq, before which Riot's count was at most used.
func (c *countBound) sent(seq, used int) {
	if !c.inRound {
		c.inRound, c.firstSend, c.round = true, seq, replies{}
		c.expected = min(c.expected, used)
	}
	c.expected++
}

func (c *countBound) unsent() { c.expected-- }

// uncounted notes n requests that ended without a count.
func (c *countBound) uncounted(n int) {
	c.candidates.uncounted += n
	c.round.uncounted += n
	if c.tightest != 0 {
		c.tightest += n
	}
}

// counted notes the count that a request got, and returns how much of it our own
// requests do not explain. Only a count that ends a round is recent enough to tell.
func (c *countBound) counted(s sighting) (foreign int) {
	c.known = true
	c.candidates.highest = max(c.candidates.highest, s.count)
	c.round.highest = max(c.round.highest, s.count)
	c.tighten(s)
	if endsRound := c.inRound && s.seq >= c.firstSend; !endsRound {
		return 0
	}
	c.candidates, c.inRound = c.round, false
	return max(s.count-c.expected, 0)
}

// tighten keeps the lesser of the bound that s gives, and the old one with s added to it.
func (c *countBound) tighten(s sighting) {
	bound := s.count + s.endedAfter
	if c.tightest != 0 {
		bound = min(bound, c.tightest+1)
	}
	c.tightest = bound
}

// startAt says how much was spent when the first count came.
func (c *countBound) startAt(used int) { c.expected = used }

// others notes that somebody else uses the key, and has made n more requests.
func (c *countBound) others(n int) {
	c.expected += n
	c.tightest = 0
}
