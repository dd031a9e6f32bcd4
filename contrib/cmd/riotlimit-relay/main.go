// Command riotlimit-relay is riotlimit as a proxy, for programs in any language:
// it serves Riot's API at http://localhost:8985/{region}/{path}.
//
// Its settings come from the environment and from a .env file in the working
// directory; docs/relay.md lists them. SIGHUP reloads the keys and RELAY_TOKEN,
// and SIGTERM drains.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/contrib/redisledger"
)

func main() {
	demo := flag.Bool("demo", false, "serve a fake of Riot, with no key")
	file := flag.String("env", ".env", "file of settings, which the environment overrides")
	showVersion := flag.Bool("version", false, "print the version and exit")
	flag.Parse()
	if *showVersion {
		fmt.Println("riotlimit-relay", version())
		return
	}
	logging.Disable() // go-redis would log every failed dial; the ledger says it once

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the drain
	load := func() (settings, error) {
		environment, err := readEnvironment(*file, os.Environ())
		if err != nil {
			return settings{}, err
		}
		return parseSettings(environment, *demo)
	}
	if err := run(ctx, load, slog.New(slog.NewTextHandler(os.Stderr, nil))); err != nil {
		fmt.Fprintln(os.Stderr, "riotlimit-relay:\n  "+strings.ReplaceAll(err.Error(), "\n", "\n  "))
		os.Exit(1)
	}
}

func run(ctx context.Context, load func() (settings, error), logger *slog.Logger) error {
	s, err := load()
	if err != nil {
		return err
	}
	var base http.RoundTripper
	if s.demo {
		base, err = newDemo()
		if err != nil {
			return err
		}
	}
	if s.redis != nil {
		client := redis.NewClient(s.redis)
		defer client.Close()
		s.options = append(s.options, riotlimit.WithLedger(redisledger.New(client, redisledger.Config{Logger: logger})))
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(strings.Trim(s.Host, "[]"), strconv.Itoa(int(s.Port))))
	if err != nil {
		return fmt.Errorf("HOST and PORT: %w", err)
	}
	defer listener.Close()
	onLoopback := namesLoopback(listener.Addr().String())
	r, err := newRelay(s, base, logger, onLoopback)
	if err != nil {
		return err
	}

	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer close(hangUps)
	defer signal.Stop(hangUps)
	go func() {
		for range hangUps {
			reloadSettings(r, load, logger)
		}
	}()
	logger.Info("listening", "url", "http://"+listener.Addr().String(), "version", version(),
		"keys", len(s.keys.pool), "games", s.keys.gameNames(), "budgets", strings.Join(s.budgets, ", "), "demo", s.demo)
	warnOfSettings(s, onLoopback, logger)
	return serve(ctx, listener, r, s.ShutdownTimeout, logger)
}

func reloadSettings(r *relay, load func() (settings, error), logger *slog.Logger) {
	s, err := load()
	if err == nil {
		err = r.reload(s)
	}
	if err != nil {
		logger.Error("keeping the old keys", "error", err)
		return
	}
	logger.Info("reloaded the keys", "keys", len(s.keys.pool), "games", s.keys.gameNames(), "from_environment", secretsInEnvironment())
	warnOfSettings(s, r.onLoopback, logger)
}

// secretsInEnvironment names the keys and the token that an edit of the file cannot change.
func secretsInEnvironment() []string {
	var names []string
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if value != "" && (name == "RELAY_TOKEN" || name == "RIOT_TOKEN" || strings.HasPrefix(name, gameKeyPrefix)) {
			names = append(names, name)
		}
	}
	return names
}

// warnOfSettings logs what is allowed but probably not meant.
func warnOfSettings(s settings, onLoopback bool, logger *slog.Logger) {
	if !onLoopback && s.RelayToken == "" {
		logger.Warn("listening beyond loopback without RELAY_TOKEN: whoever can reach the port can spend the key")
	}
	for _, name := range s.keys.ignored {
		logger.Warn("ignoring a key for an unknown game", "variable", name, "error", errUnknownGame)
	}
}
