package apikey

import (
	"slices"
	"sync"
)

// A Unit is a piece of work that keeps to one key, so that the IDs which it
// fetches stay consistent. The zero value has no key yet.
type Unit struct {
	mu     sync.Mutex // guards the fields below
	key    *Key
	proven bool // the key has served the unit, which may now hold its IDs
}

// Key returns the unit's key, or nil.
func (u *Unit) Key() *Key {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.key
}

// KeyAmong returns the unit's key if it is one of keys and not benched, and otherwise nil.
func (u *Unit) KeyAmong(keys []*Key) *Key {
	if key := u.Key(); key != nil && !key.Benched() && slices.Contains(keys, key) {
		return key
	}
	return nil
}

// Bind gives the unit a key, unless it has one that still works. It returns the unit's key.
func (u *Unit) Bind(key *Key) *Key {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.lacksKeyLocked() {
		u.key, u.proven = key, false
	}
	return u.key
}

// Served notes that key answered one of the unit's requests, and reports whether
// it is the unit's key. The first to answer becomes that, since it is the one
// that can read the ID which the work began with.
func (u *Unit) Served(key *Key) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.proven || u.lacksKeyLocked() {
		u.key, u.proven = key, true
	}
	return u.key == key
}

func (u *Unit) lacksKeyLocked() bool { return u.key == nil || u.key.Benched() || u.key.Retired() }
