package queue

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// A line is a fair queue of the waiters of one class. It is served in rounds, and
// each tenant gets one place in each round: a newcomer's round is the one after the
// line's current round, or after its tenant's last if that is later. So a tenant
// with three calls is done in three rounds, however many another has queued.
type line struct {
	Class
	accounts []*account // of the keys that may serve it

	// waiters is in the order of leaving. The other two find the least of their field.
	waiters, byTimeLimit, byLeaveBy *btree.BTreeG[*waiter]
	twins                           int // waiters that have a twin
	round                           int // that of the last waiter to be served
	tenants                         map[string]*tenant

	lastTurn int // orders the lines that want one key
	capTurn  capTurn
	hasPlace bool // the cap has handed the line a place
}

// A tenant exists in a line only while it has waiters there.
type tenant struct {
	waiting, lastRound int
	// firm counts the waiters that are sure to take a slot before a newcomer does.
	firm int
	// unused counts the places that its waiters have left unserved. Its next waiters join
	// its last round instead of a new one, or timeouts would push it ever further back.
	unused int
}

// front is the round of waiters that have had a turn already. It comes before all others.
const front = 0

func newLine(c Class, turn int) *line {
	return &line{
		Class: c, lastTurn: turn, tenants: map[string]*tenant{},
		waiters:     orderedBy(func(w *waiter) int { return w.round }),
		byTimeLimit: orderedBy(func(w *waiter) quota.Time { return w.timeLimit() }),
		byLeaveBy:   orderedBy(func(w *waiter) quota.Time { return w.leaveBy }),
	}
}

// orderedBy returns a set that is ordered by a field, and then by arrival.
func orderedBy[T interface{ order() int }, F cmp.Ordered](field func(T) F) *btree.BTreeG[T] {
	less := func(a, b T) bool { return cmp.Or(cmp.Compare(field(a), field(b)), a.order()-b.order()) < 0 }
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// least returns nil for an empty set.
func least[T any](set *btree.BTreeG[*T]) *T {
	item, _ := set.Min()
	return item
}

func (l *line) len() int { return l.waiters.Len() }

// slotsWanted is len without the waiters that a twin will answer.
func (l *line) slotsWanted() int { return max(l.len()-l.twins, 1) }

// add returns the earliest that w can leave, counted in waiters from 1.
func (l *line) add(w *waiter) (position int) {
	t := l.tenants[w.Tenant]
	if t == nil {
		t = &tenant{}
		l.tenants[w.Tenant] = t
	}
	w.line, w.round, position = l, front, 1
	if !w.HadTurn {
		w.round, position = t.nextRound(l.round), t.firm+1
	}
	l.count(w, t, 1)
	l.waiters.Set(w)
	l.byTimeLimit.Set(w)
	l.byLeaveBy.Set(w)
	return position
}

func (t *tenant) nextRound(current int) int {
	if t.unused > 0 {
		t.unused--
	} else {
		t.lastRound++
	}
	t.lastRound = max(t.lastRound, current+1)
	return t.lastRound
}

func (l *line) remove(w *waiter, served bool) {
	t := l.tenants[w.Tenant]
	if served {
		l.round = max(l.round, w.round)
	} else if w.round != front {
		t.unused++
	}
	if l.count(w, t, -1); t.waiting == 0 {
		delete(l.tenants, w.Tenant)
	}
	l.waiters.Delete(w)
	l.byTimeLimit.Delete(w)
	l.byLeaveBy.Delete(w)
	w.line = nil
}

// count adds n to each tally that includes w.
func (l *line) count(w *waiter, t *tenant, n int) {
	t.waiting += n
	if w.firm() {
		t.firm += n
	}
	if w.Twins.Exist {
		l.twins += n
	}
}

// first returns the waiter at the front.
func (l *line) first() *waiter { return least(l.waiters) }

func (l *line) setAccounts(accounts []*account) {
	for _, a := range l.accounts {
		a.lines = slices.DeleteFunc(a.lines, func(other *line) bool { return other == l })
	}
	l.accounts = accounts
	for _, a := range accounts {
		a.lines = append(a.lines, l)
	}
}
