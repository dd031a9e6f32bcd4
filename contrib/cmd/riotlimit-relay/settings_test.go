package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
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
	want := variables{Token: "a", Host: "127.0.0.1", Port: 8985, QueueCapacity: 2048,
		AdmissionTimeout: 5 * time.Minute, ShutdownTimeout: 20 * time.Second, EnableMetrics: true, EnableSwagger: true}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEnvFileAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{
		"RIOT_TOKEN=a,b\nPORT=1\nHOST=overridden",
		"\ufeffRIOT_TOKEN = a, b \r\n\r\nPORT=1\r\n",
		"# keys\nexport RIOT_TOKEN=\"a\",\"b\"\nPORT='1' # comment\n",
		"riot_token='a','b'\nport=1",
	} {
		s, err := load(save(t, filepath.Join(t.TempDir(), ".env"), text), "HOST=::1")
		if err != nil || !slices.Equal(s.keys, []string{"a", "b"}) || s.Port != 1 || s.Host != "::1" {
			t.Errorf("%q gives %+v and %v", text, s, err)
		}
	}
}

func TestBadLineIsNotQuoted(t *testing.T) {
	_, err := load(save(t, filepath.Join(t.TempDir(), ".env"), "PORT=1\nRIOT_TOKEN RGAPI-secret\n"))
	if err == nil || !strings.Contains(err.Error(), "NAME=value") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want the cause without the key", err)
	}
}

func TestBadSettingsAreReportedTogether(t *testing.T) {
	bad := []string{
		"RIOT_TOKEN=,", "PORT=99999", "QUEUE_CAPACITY=0", "ADMISSION_TIMEOUT=5", "SHUTDOWN_TIMEOUT=-1s", "ENABLE_METRICS=maybe",
		"UPSTREAM_URL=secret", "REDIS_URL=redis://:secret@host:port", "RATE_BUDGET_A=30", "RATE_BUDGET_A_OVERRIDES=x=0.5", "DEFAULT_APP_RATE_LIMIT=20",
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
