package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/ini.v1"
)

// readEnvironment returns the variables of an optional .env file, overridden by
// environ. Names are in upper case, and an empty value counts as not set.
func readEnvironment(file string, environ []string) (map[string]string, error) {
	saved, err := readEnvFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	all := map[string]string{}
	for _, source := range []map[string]string{saved, env.ToMap(environ)} {
		// In reverse, so that PORT comes after port and wins.
		for _, name := range slices.Backward(slices.Sorted(maps.Keys(source))) {
			if value := strings.Trim(source[name], " \t\r\n\"'"); value != "" {
				all[strings.ToUpper(name)] = value
			}
		}
	}
	return all, nil
}

// readEnvFile uses an INI parser, because the .env libraries either expand a $
// in a password or refuse a hyphen in a budget's name.
func readEnvFile(file string) (map[string]string, error) {
	raw, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw)) // PowerShell saves UTF-16
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	text = iniSpacing.Replace(text)

	parsed, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true, IgnoreContinuation: true}, []byte(text))
	var noDelimiter ini.ErrDelimiterNotFound
	if errors.As(err, &noDelimiter) {
		return nil, badLine(file, text, noDelimiter.Line)
	}
	if err != nil { // its message quotes the line, which may hold a key
		return nil, fmt.Errorf("%s: a line is not NAME=value", file)
	}
	saved := map[string]string{}
	for _, section := range parsed.Sections() {
		for _, key := range section.Keys() {
			name := strings.TrimSpace(strings.TrimPrefix(key.Name(), "export "))
			if strings.Contains(name, " ") {
				return nil, badLine(file, text, key.Name())
			}
			if !strings.HasPrefix(key.Value(), "# ") { // the parser takes the comment after an empty value for the value
				saved[name] = key.Value()
			}
		}
	}
	return saved, nil
}

// iniSpacing gives the parser the only line end, and the only blank before a comment, that it knows.
var iniSpacing = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ")

// badLine names a line by its number, because its text may hold a key.
func badLine(file, text, start string) error {
	lines := slices.Collect(strings.Lines(text))
	index := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " "), start) })
	return fmt.Errorf("%s: line %d is not NAME=value", file, index+1)
}
