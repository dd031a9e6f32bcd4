package queue

import (
	"bytes"
	"cmp"

	"github.com/tidwall/btree"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// wakes holds the accounts that have waiters, by when to look at them again.
type wakes struct{ accounts *btree.BTreeG[*account] }

func newWakes() wakes {
	sooner := func(a, b *account) bool {
		return cmp.Or(cmp.Compare(a.wakeAt, b.wakeAt), bytes.Compare(a.key.ID[:], b.key.ID[:])) < 0
	}
	return wakes{btree.NewBTreeGOptions(sooner, btree.Options{NoLocks: true})}
}

// schedule with quota.Never takes the account out.
func (ws wakes) schedule(a *account, at quota.Time) {
	if at == a.wakeAt {
		return
	}
	ws.accounts.Delete(a)
	if a.wakeAt = at; at != quota.Never {
		ws.accounts.Set(a)
	}
}

// next returns the account to wake first, and when: quota.Never if there is none.
func (ws wakes) next() (*account, quota.Time) {
	if a, ok := ws.accounts.Min(); ok {
		return a, a.wakeAt
	}
	return nil, quota.Never
}
