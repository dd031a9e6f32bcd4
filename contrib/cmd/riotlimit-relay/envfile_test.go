package main

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestEnvFileAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{
		"RIOT_TOKEN=a,b\nPORT=1\nHOST=overridden",
		"\ufeffRIOT_TOKEN = a, b \r\n\r\nPORT=1\r\n",
		"RIOT_TOKEN=a;b\rPORT=1\t# comment\r",
		"# keys\nexport RIOT_TOKEN=\"a\",\"b\"\nPORT='1' # comment\n",
		"riot_token='a','b'\nport: 1",
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("RIOT_TOKEN=a,b\r\nPORT=1\r\n")),
	} {
		s, err := load(save(t, filepath.Join(t.TempDir(), ".env"), text), "HOST=::1")
		if err != nil || !slices.Equal(s.keys.pool, []string{"a", "b"}) || s.Port != 1 || s.Host != "::1" {
			t.Errorf("%q gives %+v and %v", text, s, err)
		}
	}
}

func TestEnvFileIsReadAsWritten(t *testing.T) {
	file := save(t, filepath.Join(t.TempDir(), ".env"), `
RATE_BUDGET_match-worker=0.3
REDIS_URL=redis://:pa$SWORD$1@localhost
QUOTED="${HOME} # \n"
SIGNS=a#b;c=d%(QUOTED)s\
EMPTY= # comment
LAST=1
`)
	want := map[string]string{
		"RATE_BUDGET_MATCH-WORKER": "0.3",
		"REDIS_URL":                "redis://:pa$SWORD$1@localhost",
		"QUOTED":                   `${HOME} # \n`,
		"SIGNS":                    `a#b;c=d%(QUOTED)s\`,
		"LAST":                     "1",
	}
	if got := must(readEnvironment(file, nil)); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadLineIsNamedButNotQuoted(t *testing.T) {
	for line, want := range map[string]string{
		"RIOT_TOKEN RGAPI-secret":          "line 3 is not NAME=value",
		"  RGAPI-secret":                   "line 3 is not NAME=value",
		"REDIS_URL redis://:secret@host":   "line 3 is not NAME=value",
		"set RIOT_TOKEN=RGAPI-secret":      "line 3 is not NAME=value",
		"=RGAPI-secret":                    "a line is not NAME=value",
		"RIOT_TOKEN=`RGAPI-secret\nHOST=a": "a line is not NAME=value",
	} {
		_, err := load(save(t, filepath.Join(t.TempDir(), ".env"), "# "+strings.Fields(line)[0]+"\r\nPORT=1\r\n"+line+"\n"))
		if err == nil || !strings.HasSuffix(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}
