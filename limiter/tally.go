package limiter

// A tally bounds Riot's count from the counts in its replies. It is the second
// of a window's two bounds, and leaves out the requests in flight.
//
// Of the requests that have ended, one was counted last, and Riot's count has
// since grown only by requests that are in flight or gave no count. We cannot
// tell which was last, but we can rule replies out: one that came back before
// another request was sent was counted before that request.
//
// So the tally works in rounds. A round begins with a send, and ends with the
// first count for that request or a later one. Every reply from before the round
// is then superseded. Sends are ordered by number, as a fake clock makes ties.
type tally struct {
	known bool // a count has been seen

	standing, round replies // those not superseded, and those of them in this round
	inRound         bool
	firstSend       int
	// expected is the most that a request of this round can be told, if nobody
	// else uses the key.
	expected int
}

type replies struct {
	highest, uncounted int
	// lowest is a bound from any one reply: its count, plus every other request
	// that has ended since it was sent. It shows a fresh window at once, even when
	// the same round has the full count of the old one. 0 means none.
	lowest int
}

func (r *replies) add(count, bound int) {
	if r.lowest != 0 {
		bound = min(bound, r.lowest+1)
	}
	r.highest, r.lowest = max(r.highest, count), bound
}

func (r *replies) addUncounted(n int) {
	r.uncounted += n
	if r.lowest != 0 {
		r.lowest += n
	}
}

// bound means nothing until the tally is known.
func (t *tally) bound() int { return min(t.standing.highest+t.standing.uncounted, t.standing.lowest) }

// sent notes the send numbered seq, before which Riot's count was at most used.
func (t *tally) sent(seq, used int) {
	if !t.inRound {
		t.inRound, t.firstSend, t.round = true, seq, replies{}
		t.expected = min(t.expected, used)
	}
	t.expected++
}

// uncounted notes n requests that ended without a count.
func (t *tally) uncounted(n int) {
	t.standing.addUncounted(n)
	t.round.addUncounted(n)
}

// counted notes the count that send seq was given, and how many ended requests
// may have been counted after it. It reports whether that ended the round: only
// such a count is sure to be recent.
func (t *tally) counted(seq, count, after int) (recent bool) {
	t.known = true
	t.standing.add(count, count+after)
	t.round.add(count, count+after)
	if !t.inRound || seq < t.firstSend {
		return false
	}
	t.standing, t.inRound = t.round, false
	return true
}
