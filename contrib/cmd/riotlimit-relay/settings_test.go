package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit/riottest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func save(t *testing.T, file, text string) string {
	t.Helper()
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func load(file string, environ ...string) (settings, error) {
	environment, err := readEnvironment(file, environ)
	if err != nil {
		return settings{}, err
	}
	return parseSettings(environment, false)
}

func TestDefaults(t *testing.T) {
	got := must(load(filepath.Join(t.TempDir(), "absent"), "RIOT_TOKEN=a", "PORT=")).variables
	want := variables{Host: "127.0.0.1", Port: 8985, QueueCapacity: 2048,
		AdmissionTimeout: 5 * time.Minute, ShutdownTimeout: 20 * time.Second, CacheSize: 64 << 20, EnableMetrics: true, EnableSwagger: true}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBadSettingsAreReportedTogether(t *testing.T) {
	bad := []string{
		"RIOT_TOKEN=,", "PORT=99999", "QUEUE_CAPACITY=0", "ADMISSION_TIMEOUT=5", "SHUTDOWN_TIMEOUT=-1s", "ENABLE_METRICS=maybe",
		"UPSTREAM_URL=secret", "REDIS_URL=redis://:secret@host:port", "RATE_BUDGET_A=30",
		"RATE_BUDGET_A:EUROPE=0.5", "RATE_BUDGET_DEFAULT=0.5", "RIOT_TOKEN_TFT=secret,secret2", "RELAY_TOKEN=my secret",
		"RATE_BUDGET_A_OVERRIDES=x=0.5", "DEFAULT_APP_RATE_LIMIT=20", "CACHE_SIZE=64",
	}
	_, err := load("", bad...)
	if err == nil || strings.Count(err.Error(), "\n") != len(bad)-1 || strings.Contains(err.Error(), "secret") {
		t.Fatalf("got %v, want one line for each and no secret", err)
	}
	for _, setting := range bad {
		if name, _, _ := strings.Cut(setting, "="); !strings.Contains(err.Error(), name+": ") {
			t.Errorf("%s is not named in:\n%v", name, err)
		}
	}
}

func TestRiftRelaysSettingsAreAccepted(t *testing.T) {
	file := save(t, filepath.Join(t.TempDir(), ".env"),
		"RIOT_TOKEN=a\nRIFTRELAY_IMAGE=some/image:latest\nENABLE_PPROF=false\nADDITIONAL_WINDOW_SIZE=150ms\n####\nCOMPOSE_PROFILES=true\nRATE_BUDGET_match-worker=0.3\n")
	s := must(load(file))
	b := &bench{relay: must(newRelay(s, must(riottest.New(riottest.Config{})), quiet, true))}
	if w := b.get(match, "X-Rate-Budget", "match-worker"); w.Code != 200 {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}
