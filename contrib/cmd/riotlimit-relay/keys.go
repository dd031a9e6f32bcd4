package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/riotlimit/riotlimit"
)

const (
	gameKeyPrefix = "RIOT_TOKEN_"
	// gameHeader names the game whose key serves a path under /riot.
	gameHeader = "X-Riot-Game"
)

// games may each have a key, in a variable such as RIOT_TOKEN_TFT.
var games = []string{"lol", "lor", "riftbound", "tft", "tournament", "val"}

var errUnknownGame = errors.New("want one of " + strings.Join(games, ", "))

// keys are Riot's keys, as the settings give them.
type keys struct {
	pool   []string
	byGame map[string]string
	// defaultGame's key serves the paths under /riot, which belong to no game.
	defaultGame string
	// ignored are the variables that start like a game's key but name no game.
	ignored []string
}

// parseKeys reads RIOT_TOKEN, the games' keys and DEFAULT_GAME, and reports every bad one.
func parseKeys(environment map[string]string) (keys, error) {
	k := keys{byGame: map[string]string{}, defaultGame: strings.ToLower(environment["DEFAULT_GAME"])}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		suffix, hasPrefix := strings.CutPrefix(name, gameKeyPrefix)
		game := strings.ToLower(suffix)
		var err error
		switch {
		case name == "RIOT_TOKEN":
			k.pool, err = riotlimit.ParseKeys(environment[name])
		case hasPrefix && slices.Contains(games, game):
			k.byGame[game], err = parseGameKey(environment[name])
		case hasPrefix:
			k.ignored = append(k.ignored, name)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	if len(problems) > 0 {
		return k, errors.Join(problems...)
	}
	return k, k.check()
}

func parseGameKey(value string) (string, error) {
	list, err := riotlimit.ParseKeys(value)
	if err != nil {
		return "", err
	}
	if len(list) > 1 {
		return "", errors.New("want one key; only RIOT_TOKEN takes a list")
	}
	return list[0], nil
}

// check makes sure that a path under /riot has a key.
func (k keys) check() error {
	switch {
	case k.defaultGame != "" && !slices.Contains(games, k.defaultGame):
		return fmt.Errorf("DEFAULT_GAME: %w", errUnknownGame)
	case len(k.pool) > 0:
		return nil
	case len(k.byGame) == 0:
		return errors.New("RIOT_TOKEN: it is required, or a game's key such as RIOT_TOKEN_LOL; to try the relay without a key, use -demo")
	case k.defaultGame == "" && len(k.byGame) > 1:
		return fmt.Errorf("DEFAULT_GAME: paths under /riot belong to no game, so say whose key they take: one of %s", k.gameNames())
	case k.defaultGame != "" && k.byGame[k.defaultGame] == "":
		return fmt.Errorf("DEFAULT_GAME: it needs %s%s or RIOT_TOKEN", gameKeyPrefix, strings.ToUpper(k.defaultGame))
	}
	return nil
}

func (k keys) gameNames() string { return strings.Join(slices.Sorted(maps.Keys(k.byGame)), ", ") }

// options returns the keys in the form that riotlimit.New and SetKeys take.
func (k keys) options() []riotlimit.Option {
	var options []riotlimit.Option
	if len(k.pool) > 0 {
		options = append(options, riotlimit.WithKeyPool(k.pool...))
	}
	for game, key := range k.byGame {
		options = append(options, riotlimit.WithGameKey(game, key))
	}
	return options
}
