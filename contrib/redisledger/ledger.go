// Package redisledger shares one key's rate limits among processes, through
// Redis or Valkey:
//
//	ledger := redisledger.New(redisClient, redisledger.Config{})
//	client, err := riotlimit.Wrap(http.DefaultClient, riotlimit.WithKey(key), riotlimit.WithLedger(ledger))
//
// Queues, priority and pacing stay in each process. While Redis is down or slow,
// each carries on from the counts in Riot's replies.
package redisledger

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/redis/go-redis/v9"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/limiter"
)

// prefix carries the version of the stored layout.
const prefix = "riotlimit:v1:"

var (
	//go:embed ledger.lua
	source string
	script = redis.NewScript(source)
)

// Config sets up a Ledger. A zero field takes its default.
type Config struct {
	// Timeout is how long Redis may take before it counts as down. The default is 250 ms.
	Timeout time.Duration
	// Logger gets one line when Redis is lost, and one when it is back. The default is slog.Default.
	Logger *slog.Logger
	// Clock times Timeout and the attempts to rejoin. Slots go by Redis's own clock.
	Clock clockwork.Clock
}

// A Ledger is a limiter.Ledger on Redis. It is safe for concurrent use.
type Ledger struct {
	client  redis.Scripter
	timeout time.Duration
	clock   clockwork.Clock
	health  health
}

var _ limiter.Ledger = (*Ledger)(nil)

// New returns a Ledger on any go-redis client, a cluster's included. It does not
// connect, so Redis need not be up. The caller closes the client.
func New(client redis.Scripter, config Config) *Ledger {
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	return &Ledger{
		client:  client,
		timeout: cmp.Or(max(config.Timeout, 0), 250*time.Millisecond),
		clock:   config.Clock,
		health:  health{logger: cmp.Or(config.Logger, slog.Default())},
	}
}

// An entry is one request's place in Redis.
type entry struct {
	keys []string
	id   string
}

func newEntry(claim limiter.Claim) entry {
	// The braces keep a key's buckets on one host in one slot of a cluster.
	account := prefix + "{" + claim.Key + ":" + claim.Host + "}:"
	app, method := account+"app", account+"method:"+claim.Operation
	return entry{[]string{app + ":slots", app + ":state", method + ":slots", method + ":state"}, rand.Text()[:16]}
}

// Claim implements limiter.Ledger.
func (l *Ledger) Claim(ctx context.Context, claim limiter.Claim) (limiter.Grant, error) {
	ctx = context.WithoutCancel(ctx) // slots that were booked must be settled, whoever has left
	e := newEntry(claim)
	answer, err := l.run(ctx, e, "claim", claim.App, claim.Method, claim.Within, claim.Lease)
	if err != nil {
		return limiter.Grant{}, err
	}
	booked, wait, age := answer[0] == 1, time.Duration(answer[1])*time.Millisecond, time.Duration(answer[2])*time.Millisecond
	grant := limiter.Grant{Wait: wait, Unbroken: l.health.unbroken(l.clock.Now(), age)}
	if booked {
		grant.Settle = func(s limiter.Settlement) {
			action := "settle"
			if s.Unsent {
				action = "void"
			}
			_, _ = l.run(ctx, e, action, s.App, s.Method, s.Margin, s.AppPause, s.MethodPause) // failing that, the lease runs out
		}
	}
	return grant, nil
}

var errDown = errors.New("redisledger: Redis is down")

func (l *Ledger) run(ctx context.Context, e entry, action string, app, method []headers.Window, times ...time.Duration) ([]int64, error) {
	if !l.health.worthTrying(l.clock.Now()) {
		return nil, errDown
	}
	args := []any{action, e.id, limitsText(app), limitsText(method)}
	for _, t := range times {
		args = append(args, (t + time.Millisecond - 1).Milliseconds())
	}

	// go-redis heeds a context's deadline only if its options say so.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan *redis.Cmd, 1)
	go func() { done <- script.Run(ctx, l.client, e.keys, args...) }()
	timer := l.clock.NewTimer(l.timeout)
	defer timer.Stop()
	var answer []int64
	var err error
	select {
	case cmd := <-done:
		answer, err = cmd.Int64Slice()
	case <-timer.Chan():
		err = fmt.Errorf("no answer within %v", l.timeout)
	}
	l.health.note(l.clock.Now(), err)
	return answer, err
}

func limitsText(windows []headers.Window) string {
	pairs := make([]string, len(windows))
	for i, w := range windows {
		pairs[i] = fmt.Sprintf("%d:%d", w.Limit, w.Span/time.Second)
	}
	return strings.Join(pairs, ",")
}
