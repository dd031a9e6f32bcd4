package workload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"
)

// The scores of TestPrograms. The first three are ratios to the plain limiter's.
const (
	lostRatio       score = "lost"        // the mean fraction of an actor's normal calls
	urgentLostRatio score = "urgent lost" // the same for urgent calls
	timeRatio       score = "time"        // a geometric mean, among actors that lose nothing either way
	harmed          score = "harmed %"    // actors that lose a fifth more of their calls, or take twice as long and a window more
)

// TestPrograms plays random programs through our limiter and through a plain one:
// 200 for each of -seeds, and otherwise 30.
func TestPrograms(t *testing.T) {
	t.Parallel()
	var c comparison
	for seed := range uint64(max(200**seeds, 30)) {
		p := drawProgram(seed + 1)
		ours, overLimit := p.run(t, false)
		plain, _ := p.run(t, true)
		c.overLimit += overLimit
		for i, a := range p.actors {
			if !a.broken && c.add(a, ours[i], plain[i], p.span) {
				t.Logf("program %d harms %+v: %+v against %+v", p.seed, a, ours[i], plain[i])
			}
		}
	}
	got := c.scores()
	got.check(t, scores{overLimit: 0, lostRatio: 1, urgentLostRatio: 0.25, timeRatio: 1.25, harmed: 2})
	t.Logf("programs | %v", got)
}

// A program is a few actors on one key, whose main window allows size calls in span.
type program struct {
	seed   uint64
	keys   map[string]string
	size   int
	span   time.Duration
	actors []actor
}

// An actor makes n calls through a pool of workers: once, or again and again.
type actor struct {
	call
	n, workers   int
	start, every time.Duration // every is 0 for once
}

// drawProgram makes up jobs, pollers and commands, with the habits that Go programmers have.
func drawProgram(seed uint64) program {
	rng := rand.New(rand.NewPCG(seed, 4))
	p := pick(rng, program{keys: dev, size: 100, span: 120 * second}, program{keys: dev, size: 100, span: 120 * second},
		program{keys: prod, size: 500, span: 10 * second})
	p.seed = seed
	for i := range 1 + rng.IntN(3) {
		a := actor{call: pick(rng, match, match, timeline, matchList), start: time.Duration(rng.Float64() * float64(p.span))}
		a.timeout, a.tenant = pick[time.Duration](rng, 0, 0, 0, 5, 10, 10, 30, 60)*second, pick(rng, "", "", fmt.Sprint("tenant-", i))
		pick(rng, p.drawJob, p.drawJob, p.drawPoller, p.drawCommands)(rng, &a)
		p.actors = append(p.actors, a)
	}
	return p
}

func (p program) drawJob(rng *rand.Rand, a *actor) {
	a.n = int(between(rng, 0.2, 5) * float64(p.size))
	a.workers = pick(rng, 1, 2, 4, 5, 8, 10, 16, 50, a.n)
	if p.size > 100 {
		a.workers *= 10
	}
}

func (p program) drawPoller(rng *rand.Rand, a *actor) {
	a.every = time.Duration(between(rng, 0.5, 3) * float64(p.span))
	a.n = max(int(between(rng, 0.1, 0.8)*float64(p.size)*float64(min(a.every, p.span))/float64(p.span)), 1)
	a.workers = pick(rng, 5, a.n, a.n)
	if rng.IntN(6) == 0 {
		a.n, a.broken, a.id = 3, true, 1
	}
}

func (p program) drawCommands(rng *rand.Rand, a *actor) {
	a.n = pick(rng, 1, 3, 5, 22)
	a.workers, a.urgent, a.timeout = a.n, true, 3*second
	a.every = max(time.Duration(float64(a.n)/between(rng, 0.02, 0.25)*float64(p.span)/float64(p.size)), second/2)
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

// between draws evenly on a logarithmic scale.
func between(rng *rand.Rand, least, most float64) float64 {
	return least * math.Pow(most/least, rng.Float64())
}

// An outcome is what one actor saw: the fraction of its calls that it lost, and the mean time for n of them.
type outcome struct{ lost, seconds float64 }

// run has the actors start work for eight windows, and gives them long enough to finish.
func (p program) run(t *testing.T, plain bool) (outcomes []outcome, overLimit int) {
	totals := make([]struct{ rounds, lost, took atomic.Int64 }, len(p.actors))
	r := play(t, workload{keys: p.keys, length: 60 * p.span, plain: plain, play: func(g *game) {
		for i, a := range p.actors {
			for at := a.start; at < 8*p.span && (a.every > 0 || at == a.start); at += max(a.every, 1) {
				g.after(at, func() {
					start := time.Now()
					totals[i].lost.Add(int64(g.work(a.n, a.workers, a.call)))
					totals[i].took.Add(int64(time.Since(start)))
					totals[i].rounds.Add(1)
				})
			}
		}
	}}, p.seed)
	for i, a := range p.actors {
		rounds := float64(totals[i].rounds.Load())
		outcomes = append(outcomes, outcome{float64(totals[i].lost.Load()) / rounds / float64(a.n), time.Duration(totals[i].took.Load()).Seconds() / rounds})
	}
	return outcomes, r.overLimit
}

// A comparison sums up the outcomes of many actors.
type comparison struct {
	normal, urgent        struct{ ours, plain float64 } // fractions lost
	logTime               float64
	actors, timed, harmed float64
	overLimit             int
}

func (c *comparison) add(a actor, ours, plain outcome, span time.Duration) (isHarmed bool) {
	sum := &c.normal
	if a.urgent {
		sum = &c.urgent
	}
	sum.ours, sum.plain, c.actors = sum.ours+ours.lost, sum.plain+plain.lost, c.actors+1
	if ours.lost+plain.lost == 0 {
		c.logTime, c.timed = c.logTime+math.Log((ours.seconds+1)/(plain.seconds+1)), c.timed+1
	}
	isHarmed = ours.lost-plain.lost > 0.2 || ours.lost >= plain.lost && ours.seconds > 2*plain.seconds+span.Seconds()
	if isHarmed {
		c.harmed++
	}
	return isHarmed
}

func (c *comparison) scores() scores {
	return scores{
		overLimit: float64(c.overLimit), lostRatio: c.normal.ours / c.normal.plain, urgentLostRatio: c.urgent.ours / max(c.urgent.plain, 1),
		timeRatio: math.Exp(c.logTime / c.timed), harmed: 100 * c.harmed / c.actors,
	}
}
