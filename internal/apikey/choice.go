package apikey

import (
	"fmt"
	"slices"
	"strings"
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
	// Prefer serves alone for as long as it is among the game's working keys.
	Prefer *Key

	tried string // the labels of keys that failed this request
}

// Keys returns the keys that may serve now. The caller must not change the list.
func (c *Choice) Keys() ([]*Key, error) {
	keys, err := c.allowed()
	if c.tried == "" || err != nil {
		return keys, err
	}
	if untried := c.untried(keys); len(untried) > 0 {
		return untried, nil
	}
	return keys, nil // the keys changed while the request waited
}

func (c *Choice) allowed() ([]*Key, error) {
	if c.Ring == nil {
		return c.Prefer.alone, nil
	}
	set := c.Ring.keys.Load()
	keys, err := set.forGame(c.Game)
	switch {
	case err != nil:
		return nil, err
	case c.Pinned:
		if set.byGame[c.Game] == nil && len(set.byIndex) > 0 {
			keys = set.byIndex
		}
		if c.Index < 0 || c.Index >= len(keys) {
			return nil, fmt.Errorf("key index %d is out of range: want 0 to %d", c.Index, len(keys)-1)
		}
		return keys[c.Index].alone, nil
	case c.Prefer != nil && !c.Prefer.Benched() && slices.Contains(keys, c.Prefer):
		return c.Prefer.alone, nil
	}
	return keys, nil
}

func (c *Choice) untried(keys []*Key) []*Key {
	return slices.DeleteFunc(slices.Clone(keys), func(k *Key) bool {
		return k.Benched() || strings.Contains(c.tried, k.Label)
	})
}

// FailOver rules out a key that failed, and reports whether another is left to try.
func (c *Choice) FailOver(failed *Key) bool {
	if c.Ring == nil {
		return false
	}
	c.Prefer, c.tried = nil, c.tried+failed.Label
	keys, _ := c.allowed() // an error leaves none
	return len(c.untried(keys)) > 0
}

// Overlaps reports whether some key may serve both choices.
func (c *Choice) Overlaps(other *Choice) bool {
	if *c == *other {
		return true
	}
	ours, _ := c.Keys() // an error leaves none
	theirs, _ := other.Keys()
	return slices.ContainsFunc(ours, func(k *Key) bool { return slices.ContainsFunc(theirs, k.Is) })
}
