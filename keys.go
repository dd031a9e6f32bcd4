package riotlimit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/riotlimit/riotlimit/internal/apikey"
)

// keyOptions collects the keys that options name, until they go on the keyring.
type keyOptions struct {
	pool           []string
	games          map[string]string
	keyOptionCount int
}

// WithKey sets the key for every request that has no game key. It replaces any
// key that a request carries, so an SDK may hold a placeholder. Without a key
// option, each request is limited under the key that it carries.
func WithKey(key string) Option {
	return option("WithKey", func(c *config) error { return c.setPool([]string{key}) })
}

// WithKeyPool is WithKey for several keys: each request takes the one that can
// send it soonest.
//
// Riot forbids pooling applications to get round its limits. It also encrypts
// IDs for each application, so those fetched with one key do not work with
// another: see StickToKey. For a key for each game, use WithGameKey.
func WithKeyPool(keys ...string) Option {
	return option("WithKeyPool", func(c *config) error { return c.setPool(keys) })
}

func (k *keyOptions) setPool(typed []string) error {
	if len(typed) == 0 {
		return errors.New("no key was given")
	}
	pool := make([]string, len(typed))
	for i := range typed {
		var err error
		if pool[i], err = apikey.Clean(typed[i]); err != nil && len(typed) > 1 {
			return fmt.Errorf("index %d: %w", i, err)
		} else if err != nil {
			return err
		}
	}
	if k.pool != nil && !slices.Equal(k.pool, pool) {
		return errors.New("other keys were already given; use one WithKey or one WithKeyPool")
	}
	k.pool = pool
	k.keyOptionCount++
	return nil
}

// WithGameKey sets the key for one game: "lol", "tft", "val", "lor" and so on.
// Paths under /riot belong to no game; see ForGame. The game "tournament" has
// League's tournament routes, but not their stubs.
func WithGameKey(game, key string) Option {
	return option("WithGameKey", func(c *config) error {
		game, err := apikey.CleanGame(game)
		if err != nil {
			return err
		}
		key, err := apikey.Clean(key)
		if err != nil {
			return fmt.Errorf("%s: %w", game, err)
		}
		if old, given := c.games[game]; given && old != key {
			return fmt.Errorf("%s already has another key", game)
		}
		if c.games == nil {
			c.games = map[string]string{}
		}
		c.games[game] = key
		c.keyOptionCount++
		return nil
	})
}

// ParseKeys splits a list such as the value of RIOT_TOKEN. Commas, semicolons and
// line ends separate keys; spaces, quotes and empty items are dropped. It is an
// error if no key is left.
func ParseKeys(list string) ([]string, error) {
	keys := apikey.Split(list)
	if len(keys) == 0 {
		return nil, errors.New("riotlimit: the list holds no key; want one, or several with commas between them")
	}
	for i, key := range keys {
		if _, err := apikey.Clean(key); err != nil {
			return nil, fmt.Errorf("riotlimit: item %d of the list: %w", i+1, err)
		}
	}
	return keys, nil
}
