package redisledger_test

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/contrib/redisledger"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/riottest"
)

var (
	redisServer = flag.String("redis-server", "", "path of the redis-server for TestRealProcesses")
	released    = flag.String("released", "", "path of this package's test binary as built from the last release, for TestRealProcesses")
	trialLength = flag.Duration("trial", time.Minute, "length of each trial of TestRealProcesses")
)

const workerVariable, noRedis = "REDISLEDGER_WORKER", "-"

// TestMain turns the test binary into one of the processes. One with no workers is a site.
func TestMain(m *testing.M) {
	var d demand
	var gatewayURL, redisAddress string
	if _, err := fmt.Sscan(os.Getenv(workerVariable), &gatewayURL, &redisAddress, &d.workers, &d.rest); err != nil {
		os.Exit(m.Run())
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = os.Stdin.Read([]byte{0}) // returns if the test dies
		cancel()
	}()
	options := []riotlimit.Option{riotlimit.WithKey(key), riotlimit.WithBaseURL(gatewayURL + "/{routing}")}
	if redisAddress != noRedis {
		options = append(options, riotlimit.WithLedger(redisledger.New(redis.NewClient(&redis.Options{Addr: redisAddress}), redisledger.Config{})))
	}
	transport := must(riotlimit.New(nil, options...))
	if d.workers > 0 {
		d.crawl(ctx, transport)
		return
	}
	for ctx.Err() == nil {
		time.Sleep(d.rest)
		for range 10 {
			go func() {
				if stats, err := get(priority.With(ctx, priority.High), transport); err == nil {
					fmt.Fprintln(os.Stderr, "urgent wait", stats.Queued+stats.Backoff)
				}
			}()
		}
	}
}

// A trial is real processes on a real Redis. It is the one test on real time,
// since processes cannot share a fake clock with Redis.
type trial struct {
	t            *testing.T
	gateway      *riottest.Gateway
	gatewayURL   string
	redisAddress string
	log          logBuffer

	mu       sync.Mutex // guards arrivals
	arrivals []riottest.Arrival
}

func newTrial(t *testing.T) *trial {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	tr := &trial{t: t, redisAddress: listener.Addr().String()}
	_ = listener.Close()
	tr.gateway = must(riottest.New(riottest.Config{
		Keys:    map[string]string{key: riottest.ProductionLimit},
		Latency: latency(),
		OnArrival: func(a riottest.Arrival) {
			tr.mu.Lock()
			defer tr.mu.Unlock()
			tr.arrivals = append(tr.arrivals, riottest.Arrival{At: a.At, OverLimit: a.OverLimit})
		},
	}))
	server := httptest.NewServer(tr.gateway)
	t.Cleanup(server.Close)
	tr.gatewayURL = server.URL
	return tr
}

func (tr *trial) start(cmd *exec.Cmd) (kill func()) {
	cmd.Dir, cmd.Stderr = tr.t.TempDir(), &tr.log
	must(cmd.StdinPipe())
	if err := cmd.Start(); err != nil {
		tr.t.Fatal(err)
	}
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	tr.t.Cleanup(kill)
	return kill
}

// startRedis starts a cluster of one node, which refuses a script whose keys span slots.
func (tr *trial) startRedis() (kill func()) {
	bus := must(net.Listen("tcp", "127.0.0.1:0"))
	_ = bus.Close()
	return tr.startServer(func(ctx context.Context, client *redis.Client) bool {
		client.Do(ctx, "cluster", "addslotsrange", 0, 16383)
		return strings.Contains(client.ClusterInfo(ctx).Val(), "cluster_state:ok")
	}, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(bus.Addr().(*net.TCPAddr).Port))
}

// startPlainRedis starts a server that is no cluster, and so has more than one database.
func (tr *trial) startPlainRedis() {
	tr.startServer(func(ctx context.Context, client *redis.Client) bool { return client.Ping(ctx).Err() == nil })
}

func (tr *trial) startServer(ready func(context.Context, *redis.Client) bool, flags ...string) (kill func()) {
	_, port, _ := net.SplitHostPort(tr.redisAddress)
	kill = tr.start(exec.Command(*redisServer, append([]string{"--bind", "127.0.0.1", "--port", port, "--save", ""}, flags...)...))
	client := redis.NewClient(&redis.Options{Addr: tr.redisAddress})
	defer client.Close()
	for range 100 {
		time.Sleep(100 * ms)
		if ready(tr.t.Context(), client) {
			return kill
		}
	}
	tr.t.Fatal("Redis did not start")
	return nil
}

func (tr *trial) startWorkers(demands ...demand) (kills []func()) {
	return tr.startWorkersOf(must(os.Executable()), demands...)
}

func (tr *trial) startWorkersOf(binary string, demands ...demand) (kills []func()) {
	for _, d := range demands {
		cmd := exec.Command(binary)
		cmd.Env = []string{fmt.Sprintf("%s=%s %s %d %d", workerVariable, tr.gatewayURL, tr.redisAddress, d.workers, d.rest)}
		kills = append(kills, tr.start(cmd))
	}
	return kills
}

// unused returns the percentage of the quota that went unserved in the whole
// 10 s windows which opened after from.
func (tr *trial) unused(from time.Time) float64 {
	totals := tr.gateway.Totals() // before tr.mu, which the gateway takes under its own lock
	tr.mu.Lock()
	defer tr.mu.Unlock()
	var first, opened time.Time
	served, servedBefore := 0, 0
	for _, a := range tr.arrivals {
		if a.At.Sub(opened) >= 10*second {
			if opened, servedBefore = a.At, served; first.IsZero() && opened.After(from) {
				first = opened
			}
		}
		if !first.IsZero() && !a.OverLimit {
			served++
		}
	}
	unused := 100 * (1 - float64(servedBefore)/(50*opened.Sub(first).Seconds()))
	tr.t.Logf("%+v, %.2f%% unused over %v", totals, unused, opened.Sub(first).Round(second))
	return unused
}

// logged returns what the processes have written.
func (tr *trial) logged() string {
	tr.log.Lock()
	defer tr.log.Unlock()
	return tr.log.String()
}

func (tr *trial) urgentP99() time.Duration {
	var waits []time.Duration
	for line := range strings.Lines(tr.logged()) {
		if wait, ok := strings.CutPrefix(strings.TrimSpace(line), "urgent wait "); ok {
			waits = append(waits, must(time.ParseDuration(wait)))
		}
	}
	slices.Sort(waits)
	p99 := waits[(len(waits)-1)*99/100]
	tr.t.Logf("%d urgent calls, p99 %v", len(waits), p99)
	return p99
}

// moveRedisAway makes later processes reach Redis through a proxy with the given round trip.
func (tr *trial) moveRedisAway(roundTrip time.Duration) {
	listener, target := must(net.Listen("tcp", "127.0.0.1:0")), tr.redisAddress
	tr.t.Cleanup(func() { _ = listener.Close() })
	tr.redisAddress = listener.Addr().String()
	forward := func(to, from net.Conn) {
		defer to.Close()
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			time.Sleep(roundTrip / 2)
			_, _ = to.Write(buffer[:n]) // an error ends the other direction's read
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", target); err == nil {
				go forward(server, client)
				go forward(client, server)
			}
		}
	}()
}

func TestRealProcesses(t *testing.T) {
	if *redisServer == "" {
		t.Skip("needs -redis-server")
	}
	equal := slices.Repeat([]demand{{workers: 25}}, 8)
	for name, demands := range map[string][]demand{
		"equal demand":   equal,
		"one wants most": append([]demand{{workers: 200}}, slices.Repeat([]demand{{1, second}}, 7)...),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t)
			tr.startRedis()
			tr.startWorkers(demands...)
			time.Sleep(*trialLength)
			within(t, "unused %", tr.unused(time.Time{}), 0, 5)
			within(t, "429s", tr.gateway.Totals().OverLimit, 0, 0)
		})
	}

	for name, allowed429s := range map[string]int{"a site beside workers": 0, "a site beside workers, without Redis": 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr, longestWait := newTrial(t), second
			if allowed429s == 0 {
				tr.startRedis()
			} else {
				tr.redisAddress, longestWait = noRedis, 5*second // one 429 holds a group of urgent calls for a second or more
			}
			tr.startWorkers(slices.Repeat([]demand{{workers: 60}}, 3)...)
			time.Sleep(11 * second) // the site joins workers that are running
			tr.startWorkers(demand{rest: 2900 * ms})
			time.Sleep(*trialLength)
			within(t, "unused %", tr.unused(time.Time{}), 0, 7)
			within(t, "429s a minute", tr.gateway.Totals().OverLimit/int(max(trialLength.Minutes(), 1)), 0, allowed429s)
			within(t, "urgent p99", tr.urgentP99(), 0, longestWait)
		})
	}

	t.Run("a distant Redis", func(t *testing.T) {
		t.Parallel()
		tr := newTrial(t)
		tr.startRedis()
		tr.moveRedisAway(70 * ms)
		tr.startWorkers(equal[:4]...)
		time.Sleep(35 * second)
		within(t, "unused %", tr.unused(time.Time{}), 0, 15)
		within(t, "429s", tr.gateway.Totals().OverLimit, 0, 0)
		within(t, "warnings", strings.Count(tr.logged(), "Redis is unavailable"), 0, 0)
	})

	t.Run("beside the last release", func(t *testing.T) {
		if *released == "" {
			t.Skip("needs -released")
		}
		t.Parallel()
		tr := newTrial(t)
		tr.startRedis()
		killOld := tr.startWorkersOf(*released, equal[:2]...)
		time.Sleep(12 * second)
		tr.startWorkers(equal[:2]...)
		time.Sleep(25 * second)
		for _, kill := range killOld {
			kill()
		}
		time.Sleep(15 * second)
		within(t, "unused %", tr.unused(time.Time{}), 0, 8)
		within(t, "429s", tr.gateway.Totals().OverLimit, 0, 0)
		within(t, "warnings", strings.Count(tr.logged(), "Redis is unavailable"), 0, 0)
	})

	t.Run("a kill and a restart of Redis", func(t *testing.T) {
		t.Parallel()
		tr := newTrial(t)
		killRedis, killWorkers := tr.startRedis(), tr.startWorkers(equal...)
		time.Sleep(20 * second)
		killWorkers[0]()
		time.Sleep(20 * second)
		within(t, "429s after the kill", tr.gateway.Totals().OverLimit, 0, 0)

		killRedis()
		before := tr.gateway.Totals().Requests
		time.Sleep(20 * second)
		within(t, "requests in 20 s without Redis", tr.gateway.Totals().Requests-before, 500, 1500)
		tr.startRedis()
		time.Sleep(20 * second)
		rejoined, drawn := time.Now(), tr.gateway.Totals().OverLimit
		within(t, "429s without Redis", drawn, 0, 50)
		time.Sleep(45 * second)
		within(t, "unused % after rejoining", tr.unused(rejoined), 0, 7)
		within(t, "429s after rejoining", tr.gateway.Totals().OverLimit-drawn, 0, 0)

		within(t, "warnings from seven processes", strings.Count(tr.logged(), "Redis is unavailable"), 7, 7)
		within(t, "notes of rejoining", strings.Count(tr.logged(), "Redis is back"), 7, 7)
	})
}
