// Package redisledger shares one key's rate limits among processes, through
// Redis or Valkey:
//
//	ledger := redisledger.New(redisClient, redisledger.Config{})
//	client, err := riotlimit.Wrap(http.DefaultClient, riotlimit.WithKey(key), riotlimit.WithLedger(ledger))
//
// Queues and pacing stay in each process. Redis is the last gate before a request
// leaves, and keeps room for urgent ones. While it is down or slow, each process
// carries on from the counts in Riot's replies.
package redisledger

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/redis/go-redis/v9"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/limiter"
)

// prefix carries the version of the stored layout.
const prefix = "riotlimit:v1:"

// longestSettleWait is ample for a command to leave on the connection that its claim has opened.
const longestSettleWait = 100 * time.Millisecond

var (
	//go:embed ledger.lua
	source string
	script = redis.NewScript(source)
)

// Config sets up a Ledger. A zero field takes its default.
type Config struct {
	// Timeout is how long Redis may take before it counts as down. It includes
	// connecting and loading the script, a dozen round trips. The default is 2 s.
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
	outage  outage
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
		timeout: cmp.Or(max(config.Timeout, 0), 2*time.Second),
		clock:   config.Clock,
		outage:  outage{logger: cmp.Or(config.Logger, slog.Default()), clock: config.Clock},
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

var errDown = errors.New("redisledger: Redis is down")

// Claim implements limiter.Ledger.
func (l *Ledger) Claim(ctx context.Context, claim limiter.Claim) (limiter.Grant, error) {
	e := newEntry(claim)
	cancel := l.settlement(e, limiter.Settlement{Unsent: true})
	if l.outage.active(cancel) {
		return limiter.Grant{}, errDown
	}
	burst := 0
	if claim.Urgent {
		burst = max(claim.Burst, 1)
	}
	wait, err := l.run(ctx, e, "claim", claim.App, claim.Method, milliseconds(claim.Lease), int64(burst))
	if wait > 0 {
		return limiter.Grant{Wait: wait}, nil
	}
	// A claim that failed may have reached Redis all the same, or may be about to.
	claimed := err == nil
	return limiter.Grant{Settle: func(s limiter.Settlement) {
		settle := l.settlement(e, s)
		if !claimed || l.outage.active(settle) {
			l.outage.owe(settle, claim.Lease)
			return
		}
		l.waitBriefly(ctx, func() {
			if settle(context.Background()) != nil {
				l.outage.owe(settle, claim.Lease)
			}
		})
	}}, err
}

// waitBriefly runs settle in the background. It waits a little, since the process
// may exit once its call returns, but leaves the caller the time to read its reply.
// A cancelled caller waits too: after Ctrl-C, its process is about to exit.
func (l *Ledger) waitBriefly(ctx context.Context, settle func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		settle()
	}()
	wait := longestSettleWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/10)
	}
	timer := l.clock.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.Chan():
	}
}

// settlement returns the command that settles a request which has just ended. It may run much later.
func (l *Ledger) settlement(e entry, s limiter.Settlement) command {
	action, ended := "settle", l.clock.Now()
	if s.Unsent {
		action = "cancel"
	}
	return func(ctx context.Context) error {
		ago := l.clock.Since(ended)
		_, err := l.run(ctx, e, action, s.App, s.Method, milliseconds(s.Margin-ago), milliseconds(s.AppPause-ago), milliseconds(s.MethodPause-ago))
		return err
	}
}

// run returns when Redis answers, the timeout passes or ctx ends.
func (l *Ledger) run(ctx context.Context, e entry, action string, app, method []headers.Window, numbers ...int64) (time.Duration, error) {
	args := []any{action, e.id, limitsText(app), limitsText(method)}
	for _, n := range numbers {
		args = append(args, n)
	}

	// go-redis heeds a context's deadline only if its options say so.
	inner, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	done := make(chan *redis.Cmd, 1)
	go func() { done <- script.Run(inner, l.client, e.keys, args...) }()
	timer := l.clock.NewTimer(l.timeout)
	defer timer.Stop()
	var err error
	select {
	case cmd := <-done:
		var wait int64
		if wait, err = cmd.Int64(); err == nil {
			return time.Duration(wait) * time.Millisecond, nil
		}
	case <-timer.Chan():
		err = fmt.Errorf("no answer within %v", l.timeout)
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	l.outage.note(err)
	return 0, err
}

// milliseconds rounds up, so that no slot frees early.
func milliseconds(d time.Duration) int64 {
	return int64(math.Ceil(float64(d) / float64(time.Millisecond)))
}

func limitsText(windows []headers.Window) string {
	pairs := make([]string, len(windows))
	for i, w := range windows {
		pairs[i] = fmt.Sprintf("%d:%d", w.Limit, w.Span/time.Second)
	}
	return strings.Join(pairs, ",")
}
