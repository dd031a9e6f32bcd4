package apikey

import "sync"

// A Unit is a piece of work that keeps to one key, so that the IDs which it
// fetches stay consistent. The zero value has no key yet.
type Unit struct {
	mu     sync.Mutex
	key    *Key
	proven bool // the key has served the unit, which may now hold its IDs
}

// Key returns the unit's key. While it has none that c allows, pick chooses one.
func (u *Unit) Key(c Choice, pick func() *Key) *Key {
	u.mu.Lock()
	defer u.mu.Unlock()
	c.Prefer = u.key
	if keys, _ := c.Keys(); len(keys) != 1 || keys[0] != u.key {
		u.key, u.proven = pick(), false
	}
	return u.key
}

// Served notes that key answered one of the unit's requests. The first to do so
// becomes the unit's key: it is the one that can read the ID the work began with.
func (u *Unit) Served(key *Key) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.proven {
		u.key, u.proven = key, true
	}
}
