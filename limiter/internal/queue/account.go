package queue

import (
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// An account is the state of one key on one host.
type account struct {
	key *apikey.Key
	app *bucket
	// chains holds the application and method bucket of each operation in use.
	chains map[string]chain
	lines  []*line // those that the key may serve

	wakeAt    quota.Time
	wakeIndex int // in the host's list of accounts to wake
}

func newAccount(now quota.Time, key *apikey.Key, guess []quota.Limit) *account {
	a := &account{key: key, app: newBucket("application"), chains: map[string]chain{}}
	if key == apikey.Bearer { // RSO calls have no application limit
		a.app.quota.SetLimits(now, nil, true)
	} else {
		a.app.quota.SetLimits(now, guess, false)
	}
	return a
}

// chain returns the buckets for a class, brought up to now, and makes those that are missing.
func (a *account) chain(now quota.Time, c Class) chain {
	buckets := a.chains[c.Operation]
	if buckets == nil {
		buckets = chain{a.app, newBucket("method")}
		a.chains[c.Operation] = buckets
	}
	if c.Budget.Name != "" {
		buckets = chain{buckets.app(), buckets.method(), buckets.app().share(now, c.Budget), buckets.method().share(now, c.Budget)}
	}
	return buckets.advance(now)
}

// knownChain is chain without the buckets that have never been used, which hold nothing up.
func (a *account) knownChain(now quota.Time, c Class) chain {
	buckets := a.chains[c.Operation]
	if buckets == nil {
		buckets = chain{a.app}
	}
	for _, b := range buckets {
		if share := b.shares[c.Budget]; share != nil {
			buckets = append(slices.Clip(buckets), share)
		}
	}
	return buckets.advance(now)
}

func (a *account) working() bool { return !a.key.Benched() }

// interval returns the time between requests at the key's nominal rate, or 0 while that is unknown.
func (a *account) interval() time.Duration {
	if !a.app.quota.Known() {
		return 0
	}
	_, interval := a.app.quota.Main()
	return interval
}

func (a *account) addLine(l *line) { a.lines = append(a.lines, l) }

func (a *account) removeLine(l *line) {
	a.lines = slices.DeleteFunc(a.lines, func(other *line) bool { return other == l })
}

// idle reports whether dropping the account would forget no waiter, spent quota or pause.
func (a *account) idle(now quota.Time) bool {
	for _, c := range a.chains {
		for _, b := range c.advance(now) {
			if !b.quota.Idle(now) {
				return false
			}
		}
	}
	return len(a.lines) == 0
}

// wakeList holds the accounts that have waiters, by when to look at them again.
type wakeList struct{ sorted[*account] }

func newWakeList() wakeList {
	return wakeList{sorted[*account]{
		less:  func(a, b *account) bool { return a.wakeAt < b.wakeAt },
		index: func(a *account) *int { return &a.wakeIndex },
	}}
}

func (l *wakeList) schedule(a *account, at quota.Time) {
	a.wakeAt = at
	if at == quota.Never {
		l.remove(a)
	} else {
		l.set(a)
	}
}

func (l *wakeList) next() quota.Time {
	if l.Len() == 0 {
		return quota.Never
	}
	return l.first().wakeAt
}
