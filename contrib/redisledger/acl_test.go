package redisledger_test

import (
	"context"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/redis/go-redis/v9"

	"github.com/riotlimit/riotlimit/contrib/redisledger"
	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/limiter"
)

// TestRealRedisACL runs every action as a user with just the rights that docs/processes.md names.
func TestRealRedisACL(t *testing.T) {
	if *redisServer == "" {
		t.Skip("needs -redis-server")
	}
	for name, options := range map[string]redis.UniversalOptions{
		"a server":            {},
		"database 1":          {DB: 1},
		"a client name":       {ClientName: "crawler"},
		"a cluster":           {IsClusterMode: true},
		"a read-only cluster": {IsClusterMode: true, ReadOnly: true},
		"routing by latency":  {IsClusterMode: true, RouteByLatency: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t)
			if options.IsClusterMode {
				tr.startRedis()
			} else {
				tr.startPlainRedis()
			}
			options.Addrs = []string{tr.redisAddress}
			options.Username, options.Password = tr.addDocumentedUser()
			client := redis.NewUniversalClient(&options)
			defer client.Close()
			tr.runEveryAction(client)
		})
	}

	t.Run("a ring", func(t *testing.T) {
		t.Parallel()
		tr := newTrial(t)
		tr.startPlainRedis()
		options := redis.RingOptions{Addrs: map[string]string{"only": tr.redisAddress}}
		options.Username, options.Password = tr.addDocumentedUser()
		ring := redis.NewRing(&options)
		defer ring.Close()
		tr.runEveryAction(ring)
		// A ring pings its shards in the background, and drops one that fails three times.
		ping := func(ctx context.Context, shard *redis.Client) error { return shard.Ping(ctx).Err() }
		if err := ring.ForEachShard(t.Context(), ping); err != nil {
			t.Error(err)
		}
	})
}

func (tr *trial) addDocumentedUser() (name, password string) {
	rule := regexp.MustCompile(`ACL SETUSER (.*)`).FindSubmatch(must(os.ReadFile("../../docs/processes.md")))
	args := []any{"acl", "setuser"}
	for word := range strings.FieldsSeq(string(rule[1])) {
		args = append(args, word)
	}
	admin := redis.NewClient(&redis.Options{Addr: tr.redisAddress})
	defer admin.Close()
	must(admin.Do(tr.t.Context(), args...).Result())
	return "riotlimit", "PASSWORD"
}

func (tr *trial) runEveryAction(client redis.Scripter) {
	ledger := redisledger.New(client, redisledger.Config{
		Logger: slog.New(slog.NewTextHandler(&tr.log, nil)),
		Clock:  clockwork.NewFakeClock(), // it stands still, so Settle waits for Redis however slow this machine is
	})
	limits := []headers.Window{{Limit: 10, Span: time.Minute}}
	for _, s := range []limiter.Settlement{{Unsent: true}, {App: limits, AppPause: second}} {
		grant, err := ledger.Claim(tr.t.Context(), limiter.Claim{Key: "k", Host: "h", App: limits, Urgent: true, Lease: time.Minute})
		if err != nil {
			tr.t.Fatal(err)
		}
		grant.Settle(s)
	}
	if log := tr.logged(); log != "" {
		tr.t.Error(log)
	}
}
