package queue

import (
	"container/list"
	"slices"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// lines holds all the waiters of a host, and keeps their order.
type lines struct {
	byClass map[Class]*line
	tenants map[tenantID]*tenant
	// For each priority: how many wait, and their lanes with the longest first.
	waiting [2]int
	longest [2]sorted[*lane]
	turns   int // numbers the tenants' turns
}

// A line holds the waiters of one class.
type line struct {
	Class
	accounts []*account // of the keys that may serve it
	lanes    list.List  // of *lane, in the order of their tenants' turns
	len      int
	// limited holds the waiters that have a time limit, soonest first.
	limited sorted[*Waiter]
	// pressed counts the waiters that would miss their time limit at the pace. While there are any, the line may hurry.
	pressed int
	capTurn capTurn
}

// A lane holds one tenant's waiters in one line, in order of arrival.
type lane struct {
	line   *line
	tenant *tenant
	// passed holds those whose reply would probably come too late, and waiting the rest.
	waiting, passed list.List // of *Waiter

	inLine      *list.Element
	lengthIndex int
}

// A tenant exists only while it has waiters. It takes turns with those that
// compete for the same keys at the same priority.
type tenant struct {
	tenantID
	lanes    []*lane
	lastTurn int
}

type tenantID struct {
	name   string
	keys   apikey.Choice
	urgent bool
}

func (r Request) tenantID() tenantID { return tenantID{r.Tenant, r.Keys, r.Urgent} }

// A position is where a waiter stands. The zero value is outside every line.
type position struct {
	lane    *lane
	list    *list.List
	element *list.Element
	// passedUntil is when a waiter that was passed over goes first again.
	passedUntil quota.Time
	pressed     bool
	limitIndex  int
}

func newLines() lines {
	byLength := sorted[*lane]{
		less:  func(a, b *lane) bool { return a.len() > b.len() },
		index: func(l *lane) *int { return &l.lengthIndex },
	}
	return lines{byClass: map[Class]*line{}, tenants: map[tenantID]*tenant{}, longest: [2]sorted[*lane]{byLength, byLength}}
}

// add puts w at the back of its lane. A new line has no accounts yet.
func (ls *lines) add(w *Waiter) {
	lane := ls.find(w.request)
	if lane == nil {
		lane = ls.newLane(w.request)
	}
	w.position = position{lane: lane, list: &lane.waiting, element: lane.waiting.PushBack(w)}
	lane.line.len++
	lane.line.reorder(w)
	ls.waiting[level(lane.line.Urgent)]++
	ls.longest[level(lane.line.Urgent)].set(lane)
}

// putBack is add for a waiter that had reached the front.
func (ls *lines) putBack(w *Waiter) {
	ls.add(w)
	younger := w.list.Front()
	for younger.Value.(*Waiter).number < w.number {
		younger = younger.Next()
	}
	w.list.MoveBefore(w.element, younger)
}

// find returns the lane that r would join, or nil.
func (ls *lines) find(r Request) *lane {
	if t := ls.tenants[r.tenantID()]; t != nil {
		for _, lane := range t.lanes {
			if lane.line.Class == r.Class {
				return lane
			}
		}
	}
	return nil
}

func (ls *lines) newLane(r Request) *lane {
	l := ls.byClass[r.Class]
	if l == nil {
		l = &line{Class: r.Class, limited: sorted[*Waiter]{
			less:  func(a, b *Waiter) bool { return a.leaveBy < b.leaveBy },
			index: func(w *Waiter) *int { return &w.limitIndex },
		}}
		ls.byClass[r.Class] = l
	}
	id := r.tenantID()
	t := ls.tenants[id]
	if t == nil {
		ls.turns++
		t = &tenant{tenantID: id, lastTurn: ls.turns}
		ls.tenants[id] = t
	}
	lane := &lane{line: l, tenant: t}
	lane.inLine = l.lanes.PushBack(lane)
	t.lanes = append(t.lanes, lane)
	return lane
}

// remove takes w out of its lane, and drops whatever that leaves empty.
func (ls *lines) remove(w *Waiter) {
	from, l, t := w.lane, w.lane.line, w.lane.tenant
	l.setPressed(w, false)
	l.limited.remove(w)
	w.list.Remove(w.element)
	w.position = position{}
	l.len--
	ls.waiting[level(l.Urgent)]--
	if from.len() > 0 {
		ls.longest[level(l.Urgent)].set(from)
		return
	}
	ls.longest[level(l.Urgent)].remove(from)
	l.lanes.Remove(from.inLine)
	t.lanes = slices.DeleteFunc(t.lanes, func(other *lane) bool { return other == from })
	if len(t.lanes) == 0 {
		delete(ls.tenants, t.tenantID)
	}
	if l.len == 0 {
		l.setAccounts(nil)
		l.Cap.withdraw(&l.capTurn)
		delete(ls.byClass, l.Class)
	}
}

// endTurn sends a tenant behind the others, in every line.
func (ls *lines) endTurn(t *tenant) {
	ls.turns++
	t.lastTurn = ls.turns
	for _, lane := range t.lanes {
		lane.line.lanes.MoveToBack(lane.inLine)
	}
}

func (l *line) setAccounts(accounts []*account) {
	for _, a := range l.accounts {
		a.removeLine(l)
	}
	l.accounts = accounts
	for _, a := range accounts {
		a.addLine(l)
	}
}

// reorder follows a change to w's time limit.
func (l *line) reorder(w *Waiter) {
	if w.leaveBy == quota.Never {
		l.limited.remove(w)
	} else {
		l.limited.set(w)
	}
}

func (l *line) setPressed(w *Waiter, pressed bool) {
	switch {
	case pressed && !w.pressed:
		l.pressed++
	case !pressed && w.pressed:
		l.pressed--
	}
	w.pressed = pressed
}

func (l *line) firstLane() *lane { return l.lanes.Front().Value.(*lane) }

func (l *lane) len() int { return l.waiting.Len() + l.passed.Len() }

// first returns the waiter to serve next.
func (l *lane) first(now quota.Time) *Waiter {
	if e := l.passed.Front(); e != nil && (l.waiting.Len() == 0 || e.Value.(*Waiter).passedUntil <= now) {
		return e.Value.(*Waiter)
	}
	return l.waiting.Front().Value.(*Waiter)
}

func (l *lane) newest() *Waiter {
	if l.waiting.Len() == 0 {
		return l.passed.Back().Value.(*Waiter)
	}
	return l.waiting.Back().Value.(*Waiter)
}

// passOver lets the waiters behind w go first, until the given time.
func (l *lane) passOver(w *Waiter, until quota.Time) {
	l.waiting.Remove(w.element)
	w.list, w.element, w.passedUntil = &l.passed, l.passed.PushBack(w), until
}

// allLanes and allWaiting return copies, for loops that remove waiters.
func (l *line) allLanes() []*lane     { return elements[*lane](&l.lanes) }
func (l *lane) allWaiting() []*Waiter { return elements[*Waiter](&l.waiting) }

func elements[T any](l *list.List) []T {
	all := make([]T, 0, l.Len())
	for e := l.Front(); e != nil; e = e.Next() {
		all = append(all, e.Value.(T))
	}
	return all
}
