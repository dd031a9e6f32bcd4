package main

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/riotlimit/riotlimit/riottest"
)

// TestRun goes through real sockets and a real signal, and waits only on the log.
func TestRun(t *testing.T) {
	upstream := httptest.NewServer(must(riottest.New(riottest.Config{Keys: map[string]string{"new": "100:1"}})))
	defer upstream.Close()
	redis, file := miniredis.RunT(t), save(t, filepath.Join(t.TempDir(), ".env"), "RIOT_TOKEN=expired")
	logged, logWriter := io.Pipe()
	lines := bufio.NewScanner(logged)
	ctx, terminate := context.WithCancel(t.Context())
	go func() {
		logWriter.CloseWithError(run(ctx, func() (settings, error) {
			return load(file, "PORT=0", "UPSTREAM_URL="+upstream.URL+"/{routing}", "REDIS_URL=redis://"+redis.Addr())
		}, slog.New(slog.NewTextHandler(logWriter, nil))))
	}()
	lines.Scan()
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text())

	for _, step := range []struct {
		file, log string
		status    int
	}{{"RIOT_TOKEN=", "keeping the old keys", 401}, {"RIOT_TOKEN=new", "reloaded", 200}} {
		save(t, file, step.file)
		if err := must(os.FindProcess(os.Getpid())).Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		lines.Scan()
		resp := must(http.Get(url + match))
		_ = resp.Body.Close()
		if resp.StatusCode != step.status || !strings.Contains(lines.Text(), step.log) {
			t.Errorf("after %q: got %d and the line %q", step.file, resp.StatusCode, lines.Text())
		}
	}
	if len(redis.Keys()) == 0 {
		t.Error("nothing reached Redis")
	}
	terminate()
	if lines.Scan() || lines.Err() != nil {
		t.Errorf("it ended with %q and %v", lines.Text(), lines.Err())
	}
}

func TestWarnings(t *testing.T) {
	for _, tc := range []struct {
		setting    string
		onLoopback bool
		want       string
	}{
		{"", true, ""},
		{"", false, "beyond loopback without RELAY_TOKEN"},
		{"RELAY_TOKEN=secret", false, ""},
		{"RIOT_TOKEN_VALORANT=secret", true, `variable=RIOT_TOKEN_VALORANT error="want one of lol,`},
	} {
		var log strings.Builder
		warnOfSettings(must(load("", "RIOT_TOKEN=secret", tc.setting)), tc.onLoopback, slog.New(slog.NewTextHandler(&log, nil)))
		if got := log.String(); !strings.Contains(got, tc.want) || tc.want == "" && got != "" || strings.Contains(got, "secret") {
			t.Errorf("%+v: the log is %q", tc, got)
		}
	}
}

func TestReloadNamesWhatTheFileCannotChange(t *testing.T) {
	t.Setenv("RELAY_TOKEN", "secret")
	var log strings.Builder
	reloadSettings(newBench("100:1").relay, func() (settings, error) { return load("", "RIOT_TOKEN=secret") }, slog.New(slog.NewTextHandler(&log, nil)))
	if got := log.String(); !regexp.MustCompile(`from_environment=.*RELAY_TOKEN`).MatchString(got) || strings.Contains(got, "secret") {
		t.Errorf("the log is %q", got)
	}
}
