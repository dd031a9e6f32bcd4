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
	"github.com/riotlimit/riotlimit/riottest"
)

var (
	redisServer = flag.String("redis-server", "", "path of the redis-server for TestRealProcesses")
	trialLength = flag.Duration("trial", time.Minute, "length of each trial of TestRealProcesses")
)

const workerVariable = "REDISLEDGER_WORKER"

// TestMain turns the test binary into one of the crawling processes.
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
	ledger := redisledger.New(redis.NewClient(&redis.Options{Addr: redisAddress}), redisledger.Config{})
	d.crawl(ctx, must(riotlimit.New(nil, riotlimit.WithKey(key), riotlimit.WithBaseURL(gatewayURL+"/{routing}"), riotlimit.WithLedger(ledger))))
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
	_, port, _ := net.SplitHostPort(tr.redisAddress)
	bus := must(net.Listen("tcp", "127.0.0.1:0"))
	_ = bus.Close()
	kill = tr.start(exec.Command(*redisServer, "--bind", "127.0.0.1", "--port", port, "--save", "",
		"--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(bus.Addr().(*net.TCPAddr).Port)))
	client := redis.NewClient(&redis.Options{Addr: tr.redisAddress})
	defer client.Close()
	for range 100 {
		time.Sleep(100 * ms)
		client.Do(tr.t.Context(), "cluster", "addslotsrange", 0, 16383)
		if strings.Contains(client.ClusterInfo(tr.t.Context()).Val(), "cluster_state:ok") {
			return kill
		}
	}
	tr.t.Fatal("Redis did not start")
	return nil
}

func (tr *trial) startWorkers(demands ...demand) (kills []func()) {
	for _, d := range demands {
		cmd := exec.Command(must(os.Executable()))
		cmd.Env = []string{fmt.Sprintf("%s=%s %s %d %d", workerVariable, tr.gatewayURL, tr.redisAddress, d.workers, d.rest)}
		kills = append(kills, tr.start(cmd))
	}
	return kills
}

// unused returns the percentage of the quota that went unserved in the whole
// 10 s windows which opened after from.
func (tr *trial) unused(from time.Time) float64 {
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
	tr.t.Logf("%+v, %.2f%% unused over %v", tr.gateway.Totals(), unused, opened.Sub(first).Round(second))
	return unused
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
			within(t, "unused %", tr.unused(time.Time{}), 0, 3)
			within(t, "429s", tr.gateway.Totals().OverLimit, 0, 0)
		})
	}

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
		within(t, "unused % after rejoining", tr.unused(rejoined), 0, 5)
		within(t, "429s after rejoining", tr.gateway.Totals().OverLimit-drawn, 0, 0)

		tr.log.Lock()
		defer tr.log.Unlock()
		within(t, "warnings from seven processes", strings.Count(tr.log.String(), "Redis is unavailable"), 7, 7)
		within(t, "notes of rejoining", strings.Count(tr.log.String(), "Redis is back"), 7, 7)
	})
}
