package limiter

// A tally bounds Riot's count from the counts in its replies. It is the second
// of a window's two bounds.
//
// Of the requests that have ended, one was counted last, and Riot's count has
// since grown only by requests that are still in flight or gave no count. We
// cannot tell which was last, but we can rule replies out: one that came back
// before another request was sent was counted before that request.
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

type replies struct{ highest, uncounted int }

// bound leaves out the requests in flight. It means nothing until the tally is known.
func (t *tally) bound() int { return t.standing.highest + t.standing.uncounted }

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
	t.standing.uncounted += n
	t.round.uncounted += n
}

// counted notes the count that send seq was given, and reports whether that
// ended the round. Only such a count is sure to be recent.
func (t *tally) counted(seq, count int) (recent bool) {
	t.known = true
	t.standing.highest = max(t.standing.highest, count)
	t.round.highest = max(t.round.highest, count)
	if !t.inRound || seq < t.firstSend {
		return false
	}
	t.standing, t.inRound = t.round, false
	return true
}
