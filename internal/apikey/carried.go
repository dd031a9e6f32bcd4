package apikey

import lru "github.com/hashicorp/golang-lru/v2"

// Carried gives each key that requests bring with them one Key, and so one state.
// It is safe for concurrent use.
type Carried struct{ keys *lru.Cache[ID, *Key] }

// NewCarried returns a Carried that forgets the least recently used of too many keys.
func NewCarried() Carried {
	keys, _ := lru.New[ID, *Key](8192) // only a size below 1 is an error
	return Carried{keys}
}

// Key returns None for an empty secret.
func (c Carried) Key(secret string) *Key {
	if secret == "" {
		return None
	}
	if key, known := c.keys.Get(idOf(secret)); known {
		return key
	}
	key := New(secret)
	if earlier, raced, _ := c.keys.PeekOrAdd(key.ID, key); raced {
		return earlier
	}
	return key
}
