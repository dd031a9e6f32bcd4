// Command riotlimit-relay is riotlimit as a proxy, for programs in any language:
// it serves Riot's API at http://localhost:8985/{region}/{path}.
//
// Its settings come from the environment and from a .env file in the working
// directory; docs/relay.md lists them. SIGHUP reloads the keys, and SIGTERM drains.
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
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/contrib/redisledger"
	"github.com/riotlimit/riotlimit/riottest"
)

func main() {
	demo := flag.Bool("demo", false, "serve a fake of Riot, with no key")
	file := flag.String("env", ".env", "file of settings, which the environment overrides")
	flag.Parse()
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
	if err := run(ctx, load, *demo, slog.New(slog.NewTextHandler(os.Stderr, nil))); err != nil {
		fmt.Fprintln(os.Stderr, "riotlimit-relay:\n  "+strings.ReplaceAll(err.Error(), "\n", "\n  "))
		os.Exit(1)
	}
}

func run(ctx context.Context, load func() (settings, error), demo bool, logger *slog.Logger) error {
	s, err := load()
	if err != nil {
		return err
	}
	var base http.RoundTripper
	if demo {
		latency := func() (there, back time.Duration) { return 20 * time.Millisecond, 40 * time.Millisecond }
		if base, err = riottest.New(riottest.Config{Latency: latency}); err != nil {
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
	r, err := newRelay(s, base, logger, namesLoopback(listener.Addr().String()))
	if err != nil {
		return err
	}

	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer close(hangUps)
	defer signal.Stop(hangUps)
	go func() {
		for range hangUps {
			reloadKeys(r.transport, load, logger)
		}
	}()
	logger.Info("listening", "url", "http://"+listener.Addr().String(), "keys", len(s.keys), "demo", demo)
	return serve(ctx, listener, r, s.ShutdownTimeout, logger)
}

func reloadKeys(transport *riotlimit.Transport, load func() (settings, error), logger *slog.Logger) {
	s, err := load()
	if err == nil {
		err = transport.SetKeys(riotlimit.WithKeyPool(s.keys...))
	}
	if err != nil {
		logger.Error("keeping the old keys", "error", err)
		return
	}
	logger.Info("reloaded the keys", "keys", len(s.keys), "from_environment", os.Getenv("RIOT_TOKEN") != "")
}
