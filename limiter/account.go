package limiter

import (
	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/wire"
)

// An account is the state of one key on one host.
type account struct {
	key *apikey.Key
	app bucket
	// chains holds the buckets of each operation in use, by the operation's index.
	chains []chain
}

// A chain is the buckets that one request needs a slot in: the application's,
// the method's, and a budget's share of each if it has one.
type chain []*bucket

func (c chain) app() *bucket    { return c[0] }
func (c chain) method() *bucket { return c[1] }

func newAccount(now moment, key *apikey.Key, guess []wire.Limit) *account {
	a := &account{key: key, app: bucket{scope: appScope, pace: pace{credit: 1, at: now}}}
	if key != apikey.Bearer { // RSO calls have no application limit
		a.app.setLimits(now, guess)
	}
	return a
}

func (a *account) chain(now moment, op *operation, of budget) chain {
	if missing := op.index + 1 - len(a.chains); missing > 0 {
		a.chains = append(a.chains, make([]chain, missing)...)
	}
	c := a.chains[op.index]
	if c == nil {
		c = chain{&a.app, {scope: methodScope, mixed: op.name == overflow, pace: pace{credit: 1, at: now}}}
		a.chains[op.index] = c
	}
	if of.name == "" {
		return c
	}
	return chain{c.app(), c.method(), c.app().share(now, of), c.method().share(now, of)}
}

func (a *account) idle(now moment) bool {
	for _, c := range a.chains {
		if c != nil && !c.method().idle(now) {
			return false
		}
	}
	return a.app.idle(now)
}
