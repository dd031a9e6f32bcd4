package limiter

import (
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/riotlimit/riotlimit/internal/wire"
)

const (
	ms     = time.Millisecond
	second = time.Second
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func windowsOf(t *testing.T, limits string) []window {
	parsed, err := wire.ParseLimits(limits)
	if err != nil {
		t.Fatal(err)
	}
	var b bucket
	b.setLimits(0, parsed)
	return b.windows
}

// holding returns a window with one slot ended at each of the given moments.
func holding(t *testing.T, limit string, ends ...moment) *window {
	w := &windowsOf(t, limit)[0]
	for _, at := range ends {
		w.end(1, at)
	}
	return w
}

func TestSlotsFreeOneSpanAfterTheirEnd(t *testing.T) {
	for _, tc := range []struct {
		now         moment
		busy, n     int
		room, early moment
	}{
		{now: 3 * second, n: 1, room: 10 * second, early: 10 * second},
		{now: 10*second - 1, n: 1, room: 10 * second, early: 10 * second},
		{now: 10 * second, n: 1, room: 10 * second, early: 10 * second},
		{now: 3 * second, n: 3, room: 12 * second, early: 10 * second},
		{now: 3 * second, n: 4, room: never, early: 20 * second},
		{now: 3 * second, busy: 1, n: 1, room: 11 * second, early: 11 * second},
		{now: 20 * second, busy: 3, n: 1, room: never, early: 30 * second},
	} {
		w := holding(t, "3:10", 0, second, 2*second)
		equal(t, "roomAt and earliest", []moment{w.roomAt(tc.now, tc.busy, tc.n), w.earliest(tc.now, tc.busy, tc.n)}, []moment{tc.room, tc.early})
	}
}

func TestSlotLogStaysSmallAndNeverFreesEarly(t *testing.T) {
	const span, slots = 600 * second, 1_200_000
	var l slotLog
	for i := range slots {
		l.add(1, span*moment(i)/slots, span)
	}
	if l.runs.Len() > runsPerWindow+1 {
		t.Errorf("the log has %d runs", l.runs.Len())
	}
	for _, n := range []int{1, 121, slots / 2, slots} {
		if late := l.freesAt(n) - (span + span*moment(n-1)/slots); late < 0 || late > span/runsPerWindow {
			t.Errorf("slot %d frees %v late", n, late)
		}
	}
}

func TestTally(t *testing.T) {
	// A step sends (count 0), ends without a count (-1), or is answered.
	type step struct{ seq, count, after, want int }
	for name, steps := range map[string][]step{
		"a later request supersedes":           {{seq: 0}, {0, 9, 0, 9}, {seq: 1, want: 9}, {1, 1, 0, 1}},
		"overlapping ones do not":              {{seq: 0}, {seq: 1}, {seq: 2}, {2, 3, 0, 3}, {0, 1, 5, 3}, {1, 2, 5, 3}},
		"no count stays on top":                {{seq: 0}, {seq: 1}, {0, 4, 0, 4}, {1, -1, 0, 5}, {seq: 2, want: 5}, {2, 5, 0, 5}},
		"a fresh window shows within a round":  {{seq: 0}, {seq: 1}, {0, 100, 0, 100}, {1, 1, 1, 2}},
		"a slow old count is only one request": {{seq: 0}, {seq: 1}, {1, 1, 0, 1}, {0, 100, 1, 2}},
	} {
		var tl tally
		for i, s := range steps {
			switch s.count {
			case 0:
				tl.sent(s.seq, math.MaxInt)
			case -1:
				tl.uncounted(1)
			default:
				tl.counted(s.seq, s.count, s.after)
			}
			if got := tl.bound(); got != s.want {
				t.Errorf("%s: after step %d the bound is %d, want %d", name, i, got, s.want)
			}
		}
	}
}

func TestSurplus(t *testing.T) {
	w := holding(t, "100:10")
	for seq, tc := range []struct{ count, want int }{
		{30, 0}, // spent before we came
		{31, 0}, {35, 3}, {36, 0},
		{1, 0}, // a fresh window
		{4, 2}, // which the old one's slots must not hide
	} {
		w.send(seq, 0, 0)
		surplus, _ := w.count(sighting{seq: seq, count: tc.count}, 0)
		w.adopt(surplus, 0)
		equal(t, "surplus", surplus, tc.want)
	}
	equal(t, "slots held", w.log.held(), 29+6+5)
}

func TestDoubt(t *testing.T) {
	for name, tc := range map[string]struct{ count, overlap, busy, want int }{
		"a count may include those in flight": {count: 3, overlap: 2, busy: 2, want: 2},
		"but not those sent after it came":    {count: 3, overlap: 2, busy: 7, want: 2},
		"nor those that have ended":           {count: 3, overlap: 2, busy: 1, want: 1},
		"a lone request's count is exact":     {count: 3, overlap: 0, busy: 5, want: 0},
	} {
		w := holding(t, "100:10")
		w.send(0, 0, 0)
		w.count(sighting{count: tc.count}, tc.overlap)
		equal(t, name, w.doubt(0, tc.busy), tc.want)
	}
}

func TestOthers(t *testing.T) {
	var o others
	w, at := holding(t, "500:10"), moment(0)
	run := func(length time.Duration, perTenth int) {
		for end := at + length; at < end; at += 100 * ms {
			o.observe(perTenth, at, w.Span, 100*ms)
		}
	}
	run(100*ms, 0)
	run(10*second, 2)
	equal(t, "rate", math.Round(o.perSecond), 20)
	for age, want := range map[time.Duration]int{0: 6, 700 * ms: 25, time.Hour: 229} {
		equal(t, "unseen", o.unseen(o.seenAt+age, w), want)
	}
	run(time.Minute, 90)
	equal(t, "unseen under a torrent", o.unseen(at+time.Hour, w), 450)
	run(10*time.Minute, 0)
	equal(t, "unseen once they stop", o.unseen(at, w), 0)
}

func TestTempo(t *testing.T) {
	for limits, want := range map[string][2]float64{
		"20:1,120:120":     {1, 48},
		"500:10,30000:600": {50, 200},
		"500:10,24000:600": {40, 200},
		"30:10,600:600":    {1, 240},
		"1:1":              {1, 1},
	} {
		tp := tempoOf(windowsOf(t, limits))
		equal(t, limits, [2]float64{tp.perSecond, tp.burst()}, want)
	}
}

func TestPaceCredit(t *testing.T) {
	tp := tempoOf(windowsOf(t, "100:10"))
	for name, tc := range map[string]struct {
		from  pace
		spare int
		want  float64
	}{
		"idle, up to the burst":       {pace{}, 0, 40},
		"held, up to the catch-up":    {pace{heldUntil: never}, 0, 4},
		"held, saving the reserve":    {pace{heldUntil: never}, 6, 10},
		"held, keeping what it had":   {pace{credit: 30, heldUntil: never}, 0, 30},
		"held until a second ago":     {pace{heldUntil: 9 * second}, 0, 14},
		"paying off a window of debt": {pace{credit: -100}, 0, 0},
	} {
		tc.from.refill(10*second, tp, tc.spare)
		equal(t, name, math.Round(tc.from.credit), tc.want)
	}
	p := pace{credit: -99.5}
	p.charge(tp, Smooth)
	equal(t, "due after the deepest debt", p.dueAt(1, tp).Round(ms), 10100*ms)
}

func TestTail(t *testing.T) {
	for name, tc := range map[string]struct {
		turn turn
		want []moment // for the last three slots, at 100 ms each
	}{
		"opened by somebody else": {turn{}, []moment{10700 * ms, 10400 * ms, 9900 * ms}},
		"a short doubt":           {turn{earliest: 10700 * ms, latest: 10800 * ms}, []moment{10600 * ms, 10300 * ms, 10100 * ms}},
		"worth a scout":           {turn{earliest: 10 * second, latest: 10800 * ms}, []moment{10100 * ms, 9800 * ms, 9600 * ms}},
	} {
		w := holding(t, "100:10", 800*ms)
		w.turn = tc.turn
		equal(t, name, []moment{tailAt(w, second, 1), tailAt(w, second, 2), tailAt(w, second, 3)}, tc.want)
	}
}

func TestReserve(t *testing.T) {
	var r reserve
	for _, at := range []moment{0, 0, 0, second, second, time.Minute} {
		r.urgent(at, 1)
	}
	for _, tc := range []struct {
		now  moment
		want int
	}{{time.Minute, 4}, {9 * time.Minute, 4}, {10 * time.Minute, 0}} {
		equal(t, "burst", r.burst(tc.now), tc.want)
	}

	w := holding(t, "20:10", 0, second, 2*second)
	equal(t, "reserved", reserved(w, 0, 1, true), 1)
	equal(t, "spare while others must free first", spareAt(w, 3*second, 16, 2, second), 11*second-giveBack)
	w.turn = turn{earliest: 9 * second, latest: 10 * second}
	equal(t, "reserved before a known turn", []int{reserved(w, 0, 1, false), reserved(w, 0, 1, true)}, []int{2, 20})
	equal(t, "the last slot", spareAt(w, 3*second, 16, 4, second), 9*second-giveBack)
	equal(t, "the third last, at twice the pace", spareAt(w, 3*second, 14, 4, second), 8500*ms-giveBack)
	equal(t, "the third last, for a quick worker", spareAt(w, 3*second, 14, 4, 200*ms), 8600*ms-giveBack)
}

func TestReserveAndOtherProgramsLeaveRoomInAnEmptyWindow(t *testing.T) {
	b := bucket{windows: windowsOf(t, "100:10"), others: others{perSecond: 50}, reserve: reserve{peak: 20}}
	equal(t, "spare", max(b.sparesAt(time.Minute, stance{hurryAt: never}), time.Minute), time.Minute)
}

func TestPauseRules(t *testing.T) {
	for _, tc := range []struct {
		status     int
		limitType  string
		retryAfter time.Duration
		want       blame
	}{
		{429, "application", 0, blameApp}, {429, "user", second, blameApp},
		{429, "method", second, blameMethod}, {429, "server", second, blameMethod}, {429, "service", 0, blameMethod}, {503, "", 0, blameMethod},
		{429, "service", second, blameService}, {429, "new", second, blameService}, {503, "", second, blameService},
		{502, "application", second, blameNobody},
	} {
		equal(t, tc.limitType, blameOf(tc.status, tc.limitType, tc.retryAfter), tc.want)
	}
	equal(t, "lengths", []time.Duration{pauseLength(0, 0), pauseLength(5*second, second), pauseLength(time.Hour, second), pauseLength(time.Hour, 600*second)},
		[]time.Duration{second, 5 * second, 120 * second, 600 * second})
}

func TestLatency(t *testing.T) {
	var l latency
	for range 100 {
		l.observe(100 * ms)
	}
	equal(t, "steady", l.slow(), 100*ms)
	l.observe(180 * ms)
	equal(t, "after a slow reply", l.slow(), 190*ms)
}

func TestSweeperIsCheapOnAverage(t *testing.T) {
	var s sweeper
	sweeps, size, now := 0, 0, time.Now()
	for range 10_000 {
		if s.makeRoom(now, size, 1024, func() int { sweeps++; return size }) {
			size++
		}
	}
	equal(t, "size and sweeps", []int{size, sweeps}, []int{1024, 4})
}
