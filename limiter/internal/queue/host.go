package queue

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
	"github.com/riotlimit/riotlimit/report"
)

// overflow names the operation that stands for all past the most that a host tracks.
const overflow = "overflow"

// A Host holds the buckets and the waiters of one routing value. It is safe for
// concurrent use. Methods whose names end in Locked need its lock held.
type Host struct {
	name    string
	onTimer func() // wake, bound once

	mu       sync.Mutex // guards the fields below, and all that they reach
	time     hostClock
	accounts map[apikey.ID]*account
	sweeper  sweeper
	unlisted map[string]bool
	lines    lines
	wakes    wakeList
	callers  callers
	arrivals int  // numbers the waiters
	nextKey  int  // takes turns among keys that are equally ready
	offered  *Cap // a cap that has handed the host a place
	closed   bool // the host has left its Hosts
}

func newHost(name string, clock clockwork.Clock) *Host {
	h := &Host{
		name:     name,
		time:     newHostClock(clock),
		accounts: map[apikey.ID]*account{},
		unlisted: map[string]bool{},
		lines:    newLines(),
		wakes:    newWakeList(),
	}
	h.onTimer = h.wake
	return h
}

// lock takes the lock and reads the clock.
func (h *Host) lock() {
	h.mu.Lock()
	h.time.read()
}

// unlock sets the timer for the next account to wake, and releases the lock.
func (h *Host) unlock() {
	at := quota.Never
	if len(h.lines.byClass) > 0 {
		at = h.wakes.next()
	}
	h.time.setTimer(at, h.onTimer)
	h.mu.Unlock()
}

// ask is Hosts.Ask for one host, and does nothing if that is no longer open.
func (h *Host) ask(r *Request, permit *Permit) (w *Waiter, open bool) {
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
	r.opensUnit, r.inJob = r.Unit != nil, h.callers.asked(r)
	h.arrivals++
	if h.admitAtOnceLocked(r, permit) {
		return nil, true
	}
	w = h.newWaiterLocked(r, arrival{h.arrivals, h.time.now})
	h.joinLocked(w, h.lines.add)
	return w, true
}

func (h *Host) overflowsLocked(r *Request) bool {
	return r.Unlisted && !h.unlisted[r.Operation] && len(h.unlisted) >= maxUnlistedOperations
}

// joinLocked puts w in its line with add, and serves or refuses it if it can.
func (h *Host) joinLocked(w *Waiter, add func(*Waiter)) {
	add(w)
	l := w.lane.line
	isNew, wasPressed := l.len == 1, l.pressed > 0
	if isNew && !h.findAccountsLocked(l) {
		return
	}
	if h.refuseIfHopelessLocked(w, w.lane.waiting.Len()) {
		return
	}
	h.judgePaceLocked(w, h.aheadLocked(w.request, l.accounts[0]))
	if isNew || w.pressed && !wasPressed { // otherwise nothing can leave sooner than before
		h.serveLineLocked(l)
	}
	if w.lane != nil && h.lines.waiting[level(l.Urgent)] > w.request.MaxWaiting {
		h.shedLocked(w, h.lines.longest[level(l.Urgent)].first())
	}
}

// shedLocked makes room for a newcomer: the longest lane gives up its newest waiter.
func (h *Host) shedLocked(newcomer *Waiter, longest *lane) {
	w := newcomer
	if longest.len() > newcomer.lane.len() {
		w = longest.newest()
	}
	wait := h.likelyAtLocked(w.request, w.lane.line.accounts, w.lane.len()) - h.time.now
	h.decideLocked(w, h.refusal(w, report.QueueFull, fmt.Sprintf("queue length of %d", newcomer.request.MaxWaiting), wait))
}

// findAccountsLocked makes l known to the accounts of its keys. If it has none,
// it fails l's waiters and reports false.
func (h *Host) findAccountsLocked(l *line) bool {
	first := l.firstLane().first(h.time.now)
	keys, err := l.Keys.Keys()
	accounts := make([]*account, len(keys))
	for i, key := range keys {
		accounts[i] = h.accountLocked(key, &first.request)
	}
	if err != nil {
		err = fmt.Errorf("%w: %w", report.ErrBadRequest, err)
	} else if slices.Contains(accounts, nil) {
		err = h.refusal(first, report.TooManyKeys, fmt.Sprintf("limit of %d keys in use on a host", maxCarriedKeys), 0)
	}
	if err == nil {
		l.setAccounts(accounts)
		return true
	}
	for l.len > 0 {
		h.decideLocked(l.firstLane().first(h.time.now), err)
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
	a = newAccount(h.time.now, key, r.Guess)
	h.accounts[key.ID] = a
	return a
}

// usedKeyLocked gives the next key of a pool its turn.
func (h *Host) usedKeyLocked(key *apikey.Key) {
	h.nextKey++
	if key.Benched() {
		key.Use(h.time.wallTime())
	}
}

// decideLocked takes w out of its line and wakes it. With a nil err it must have its permit.
func (h *Host) decideLocked(w *Waiter, err error) {
	l := w.lane.line
	accounts := l.accounts
	h.lines.remove(w)
	for _, a := range accounts {
		if len(a.lines) == 0 {
			h.wakes.schedule(a, quota.Never)
		}
	}
	w.decide(h.time.now, err)
}

func (h *Host) keysChanged() {
	h.lock()
	defer h.unlock()
	for _, l := range h.lines.byClass {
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
