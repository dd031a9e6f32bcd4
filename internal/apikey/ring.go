package apikey

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/riotlimit/riotlimit/internal/route"
)

// A Ring holds the keys that a user configured. They can be replaced while
// requests wait. The zero value holds none.
type Ring struct {
	keys atomic.Pointer[keySet] // nil while there are none

	mu       sync.Mutex // guards watchers, and makes replacing one step
	watchers []Watcher
	// lastWatcher spares the lock for a watcher that comes with every request.
	lastWatcher atomic.Pointer[Watcher]
}

// keySet is never changed once it is stored.
type keySet struct {
	byID    map[ID]*Key
	byGame  map[string]*Key
	byIndex []*Key // the pool as it was given
	pool    []*Key // the same without repeats
}

// Replace swaps every key at once. A key that stays keeps its state.
func (r *Ring) Replace(pool []string, games map[string]string) error {
	defer r.Notify()
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.keys.Load()
	if len(pool)+len(games) == 0 {
		if old != nil {
			return errors.New("no key was given")
		}
		return nil
	}
	set := &keySet{byID: map[ID]*Key{}, byGame: map[string]*Key{}}
	for i, typed := range pool {
		key, err := set.add(typed, old)
		if err != nil {
			return fmt.Errorf("key at index %d: %w", i, err)
		}
		set.byIndex = append(set.byIndex, key)
		if !slices.Contains(set.pool, key) {
			set.pool = append(set.pool, key)
		}
	}
	for typedGame, typed := range games {
		game, err := CleanGame(typedGame)
		if err != nil {
			return err
		}
		if set.byGame[game], err = set.add(typed, old); err != nil {
			return fmt.Errorf("key for %s: %w", game, err)
		}
	}
	r.keys.Store(set)
	if old != nil {
		for id, key := range old.byID {
			key.retired.Store(set.byID[id] == nil)
		}
	}
	return nil
}

func (s *keySet) add(typed string, old *keySet) (*Key, error) {
	secret, err := Clean(typed)
	if err != nil {
		return nil, err
	}
	key := New(secret)
	if known := s.byID[key.ID]; known != nil {
		return known, nil
	}
	if old != nil && old.byID[key.ID] != nil {
		key = old.byID[key.ID]
	}
	s.byID[key.ID] = key
	return key, nil
}

// CleanGame returns a game's name as paths spell it. Its error does not repeat
// the text, which is a key when arguments are swapped.
func CleanGame(typed string) (string, error) {
	const longestName = 16
	game := strings.ToLower(trim(typed))
	if !route.IsLabel(game) || len(game) > longestName || strings.HasPrefix(game, "rgapi") || game == "riot" {
		return "", errors.New(`want a game such as "lol", "tft", "val" or "lor"`)
	}
	return game, nil
}

// Empty reports whether no key is configured.
func (r *Ring) Empty() bool { return r.keys.Load() == nil }

// A Watcher has requests that wait for a ring's keys.
type Watcher interface{ KeysChanged() }

// Watch tells w of every later Notify. Watching twice is watching once.
func (r *Ring) Watch(w Watcher) {
	if last := r.lastWatcher.Load(); last != nil && *last == w {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.watchers, w) {
		r.watchers = append(r.watchers, w)
		r.lastWatcher.Store(&r.watchers[len(r.watchers)-1])
	}
}

// Notify tells the watchers that keys were replaced, benched or taken back.
func (r *Ring) Notify() {
	r.mu.Lock()
	watchers := r.watchers
	r.mu.Unlock()
	for _, w := range watchers {
		w.KeysChanged()
	}
}

// gameKey returns a game's own key, or nil. Tournaments fall back to League's.
func (s *keySet) gameKey(game string) *Key {
	if game == route.Tournament {
		return cmp.Or(s.byGame[game], s.byGame["lol"])
	}
	return s.byGame[game]
}

// forGame returns the keys of a game. An empty game stands for the /riot paths.
func (s *keySet) forGame(game string) ([]*Key, error) {
	switch key := s.gameKey(game); {
	case key != nil:
		return key.alone, nil
	case len(s.pool) > 0:
		return s.pool, nil
	case game != "":
		return nil, fmt.Errorf("no key for the game %q: add WithGameKey or WithKey", game)
	}
	games := maps.Clone(s.byGame)
	if len(games) > 1 {
		delete(games, route.Tournament)
	}
	if keys := slices.Compact(slices.Collect(maps.Values(games))); len(keys) == 1 {
		return keys, nil
	}
	return nil, fmt.Errorf("the path belongs to no game, and its IDs only work with the key that fetched them: "+
		"choose among %v with ForGame on the context or WithDefaultGame on the client", slices.Sorted(maps.Keys(games)))
}
