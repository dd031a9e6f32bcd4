package queue

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/jonboulle/clockwork"
	"github.com/tidwall/btree"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
	"github.com/riotlimit/riotlimit/report"
)

// overflow names the operation that stands for all past the most that a host tracks.
const overflow = "overflow"

// A Host holds the buckets and the waiters of one routing value. It is safe for
// concurrent use. Methods whose names end in Locked need its lock held.
type Host struct {
	name string

	mu       sync.Mutex // guards the fields below, and all that they reach
	time     hostClock
	accounts map[apikey.ID]*account
	sweeper  sweeper
	unlisted map[string]bool
	lines    map[Class]*line
	waiting  [2]int                  // for each priority, the waiters that have no twin
	wakes    *btree.BTreeG[*account] // those that have waiters, by when to look at them again
	callers  callers
	numbered int  // orders the arrivals, and the lines' turns
	nextKey  int  // takes turns among keys that are equally ready
	closed   bool // the host has left its Hosts
}

func newHost(name string, clock clockwork.Clock) *Host {
	h := &Host{
		name:     name,
		accounts: map[apikey.ID]*account{},
		unlisted: map[string]bool{},
		lines:    map[Class]*line{},
		wakes:    orderedBy(func(a *account) quota.Time { return a.wakeAt }),
	}
	h.time = newHostClock(clock, h.wake)
	return h
}

// lock takes the lock and reads the clock.
func (h *Host) lock() {
	h.mu.Lock()
	h.time.read()
}

// unlock sets the timer for the next account to wake, and releases the lock.
func (h *Host) unlock() {
	h.time.setTimer(h.nextWakeLocked())
	h.mu.Unlock()
}

// ask fills in permit if r may leave at once, and otherwise returns its waiter.
// It does nothing if the host is no longer open.
func (h *Host) ask(r *Request, permit *Permit) (w *waiter, open bool) {
	h.lock()
	defer h.unlock()
	if h.closed {
		return nil, false
	}
	if h.overflowsLocked(r) {
		r.Operation = overflow
	} else if r.Unlisted {
		h.unlisted[r.Operation] = true
	}
	came := h.arriveLocked()
	if h.admitAtOnceLocked(r, came, permit) {
		return nil, true
	}
	return h.enqueueLocked(r, came), true
}

func (h *Host) overflowsLocked(r *Request) bool {
	return r.Unlisted && !h.unlisted[r.Operation] && len(h.unlisted) >= maxUnlistedOperations
}

// joinLocked puts w in its line, and serves or refuses it if it can.
func (h *Host) joinLocked(w *waiter) {
	l := h.lines[w.Class]
	if l == nil {
		l = newLine(w.Class, h.arriveLocked().number)
		h.lines[w.Class] = l
	}
	position := l.add(w)
	if !w.Twins.Exist {
		h.waiting[level(w.Urgent)]++
	}
	if l.len() == 1 && !h.findAccountsLocked(l) || h.refuseIfHopelessLocked(w, position) {
		return
	}
	h.serveLineLocked(l)
	if w.line != nil && !w.Twins.Exist && h.waiting[level(w.Urgent)] > w.MaxWaiting {
		h.shedLocked(w)
	}
}

// leaveLineLocked takes w out of its line, and drops the line if that empties it.
func (h *Host) leaveLineLocked(w *waiter, served bool) {
	l := w.line
	l.remove(w, served)
	if !w.Twins.Exist {
		h.waiting[level(w.Urgent)]--
	}
	if l.len() > 0 {
		return
	}
	accounts := l.accounts
	l.setAccounts(nil)
	l.Cap.withdraw(&l.capTurn)
	delete(h.lines, l.Class)
	for _, a := range accounts {
		if len(a.lines) == 0 {
			h.scheduleLocked(a, quota.Never)
		}
	}
}

// decideLocked takes w out of its line and wakes it. With a nil err it must have its permit.
func (h *Host) decideLocked(w *waiter, err error) {
	h.leaveLineLocked(w, err == nil)
	w.err, w.decidedAt = err, h.time.now
	close(w.decided)
}

func (h *Host) arriveLocked() arrival {
	h.numbered++
	return arrival{h.numbered, h.time.now}
}

// findAccountsLocked makes l known to the accounts of its keys. If it has none,
// it fails l's waiters and reports false.
func (h *Host) findAccountsLocked(l *line) bool {
	keys, err := l.Keys.Keys()
	accounts := make([]*account, len(keys))
	for i, key := range keys {
		accounts[i] = h.accountLocked(key, &l.first().Request)
	}
	if err == nil && !slices.Contains(accounts, nil) {
		l.setAccounts(accounts)
		return true
	}
	for _, w := range l.waiters.Items() {
		if err != nil {
			h.decideLocked(w, fmt.Errorf("%w: %w", report.ErrBadRequest, err))
		} else {
			h.refuseLocked(w, report.TooManyKeys, fmt.Sprintf("limit of %d keys in use on a host", maxCarriedKeys), 0)
		}
	}
	return false
}

// accountLocked returns nil if r carries its own key, and there are too many of those.
func (h *Host) accountLocked(key *apikey.Key, r *Request) *account {
	a := h.accounts[key.ID]
	if a != nil {
		a.key = key // a key that was replaced and then put back has the same ID, but is a new value
		return a
	}
	if r.Keys.Ring == nil {
		if h.sweeper.due(h.time.wallTime(), len(h.accounts), maxCarriedKeys) {
			maps.DeleteFunc(h.accounts, func(_ apikey.ID, a *account) bool { return a.idle(h.time.now) })
			h.sweeper.swept(h.time.wallTime(), len(h.accounts))
		}
		if len(h.accounts) >= maxCarriedKeys {
			return nil
		}
	}
	a = newAccount(h.arriveLocked(), key, r.Guess)
	h.accounts[key.ID] = a
	return a
}

func (h *Host) keysChanged() {
	h.lock()
	defer h.unlock()
	for _, l := range h.lines {
		h.findAccountsLocked(l)
	}
	for id, a := range h.accounts {
		h.serveLocked(a)
		if a.key.Retired() && a.idle(h.time.now) {
			delete(h.accounts, id)
		}
	}
}

func (h *Host) closeIfIdle() bool {
	h.lock()
	defer h.unlock()
	for _, a := range h.accounts {
		if !a.idle(h.time.now) {
			return false
		}
	}
	h.closed = true
	return true
}
