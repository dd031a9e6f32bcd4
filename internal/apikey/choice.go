package apikey

import (
	"fmt"
	"slices"
)

// A Choice says which keys may serve a request. It is a rule and not a list, so
// a request that waits follows its ring when the keys are replaced. Requests
// with equal choices can share a queue.
type Choice struct {
	// Ring is nil for a request that brought its own key, which is then Prefer.
	Ring *Ring
	Game string
	// Index picks one of the game's keys, if Pinned.
	Index  int
	Pinned bool
	// Prefer serves alone for as long as it is among the game's keys, and not benched.
	Prefer *Key
	// Avoid serves only if no other key can.
	Avoid *Key
}

// Keys returns the keys that may serve now. The caller must not change the list.
func (c Choice) Keys() ([]*Key, error) {
	keys, err := c.Allowed()
	switch {
	case len(keys) <= 1:
	case c.Prefer != nil && !c.Prefer.Benched() && slices.Contains(keys, c.Prefer):
		keys = c.Prefer.alone
	case c.Avoid != nil:
		keys = slices.DeleteFunc(slices.Clone(keys), func(k *Key) bool { return k == c.Avoid })
	}
	return keys, err
}

// Allowed is Keys without regard to Prefer and Avoid.
func (c Choice) Allowed() ([]*Key, error) {
	if c.Ring == nil {
		return c.Prefer.alone, nil
	}
	set := c.Ring.keys.Load()
	keys, err := set.forGame(c.Game)
	if err != nil || !c.Pinned {
		return keys, err
	}
	if set.gameKey(c.Game) == nil && len(set.byIndex) > 0 {
		keys = set.byIndex
	}
	if c.Index < 0 || c.Index >= len(keys) {
		return nil, fmt.Errorf("key index %d is out of range: want 0 to %d", c.Index, len(keys)-1)
	}
	return keys[c.Index].alone, nil
}
