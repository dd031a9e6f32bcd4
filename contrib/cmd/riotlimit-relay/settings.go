package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/cache"
)

// variables are the settings as the environment names them. parseKeys reads the keys.
type variables struct {
	RelayToken       relayToken    `env:"RELAY_TOKEN"`
	Host             string        `env:"HOST" envDefault:"127.0.0.1"`
	Port             uint16        `env:"PORT" envDefault:"8985"`
	QueueCapacity    int           `env:"QUEUE_CAPACITY" envDefault:"2048"`
	AdmissionTimeout time.Duration `env:"ADMISSION_TIMEOUT" envDefault:"5m"`
	UpstreamTimeout  time.Duration `env:"UPSTREAM_TIMEOUT"`
	ShutdownTimeout  time.Duration `env:"SHUTDOWN_TIMEOUT" envDefault:"20s"`
	CacheSize        byteSize      `env:"CACHE_SIZE" envDefault:"64MiB"`
	EnableMetrics    bool          `env:"ENABLE_METRICS" envDefault:"true"`
	EnableSwagger    bool          `env:"ENABLE_SWAGGER" envDefault:"true"`
	InitialLimit     string        `env:"DEFAULT_APP_RATE_LIMIT"`
	UpstreamURL      string        `env:"UPSTREAM_URL"`
	RedisURL         string        `env:"REDIS_URL"`
}

type settings struct {
	variables
	demo    bool
	keys    keys
	budgets []string // their names, in order
	options []riotlimit.Option
	redis   *redis.Options // nil without REDIS_URL
}

// parseSettings reports every bad setting at once. A demo needs no key.
func parseSettings(environment map[string]string, demo bool) (settings, error) {
	s := settings{demo: demo}
	var problems []error
	bad := map[string]bool{}
	note := func(name string, err error) {
		if err != nil && !bad[name] {
			bad[name] = true
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	// The library knows what its options may be.
	option := func(name string, opt riotlimit.Option) {
		_, err := riotlimit.New(nil, opt)
		note(name, err)
		s.options = append(s.options, opt)
	}

	var all env.AggregateError
	errors.As(env.ParseWithOptions(&s.variables, env.Options{Environment: environment}), &all)
	for _, err := range all.Errors {
		var parse env.ParseError
		errors.As(err, &parse)
		field, _ := reflect.TypeFor[variables]().FieldByName(parse.Name)
		note(field.Tag.Get("env"), errors.New("want "+wanted[field.Type]))
	}

	var err error
	if demo { // neither a real key nor a real budget has any part in it
		s.keys = keys{pool: []string{"RGAPI-demo"}}
		s.UpstreamURL, s.RedisURL = "", ""
	} else {
		s.keys, err = parseKeys(environment)
		problems = append(problems, err)
	}
	note("RELAY_TOKEN", s.RelayToken.check())
	if s.ShutdownTimeout < 0 {
		note("SHUTDOWN_TIMEOUT", errors.New("it must not be negative"))
	}
	option("QUEUE_CAPACITY", riotlimit.WithQueueLength(s.QueueCapacity))
	option("ADMISSION_TIMEOUT", riotlimit.WithMaxWait(s.AdmissionTimeout))
	if s.UpstreamTimeout == 0 {
		s.options = append(s.options, defaultTimeoutOptions()...)
	} else {
		option("UPSTREAM_TIMEOUT", riotlimit.WithAttemptTimeout(s.UpstreamTimeout))
	}
	if s.CacheSize > 0 {
		option("CACHE_SIZE", riotlimit.WithCache(cache.Config{MaxBytes: int64(s.CacheSize)}))
	}
	if s.InitialLimit != "" {
		option("DEFAULT_APP_RATE_LIMIT", riotlimit.WithInitialLimit(s.InitialLimit))
	}
	if s.UpstreamURL != "" {
		option("UPSTREAM_URL", riotlimit.WithBaseURL(s.UpstreamURL))
	}
	if s.RedisURL != "" {
		s.redis, err = redis.ParseURL(s.RedisURL)
		if err != nil { // its message may quote the password
			note("REDIS_URL", errors.New("want a URL such as redis://:password@localhost:6379/0, with any / ? # or % in the password percent-encoded"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		if budget, ok := strings.CutPrefix(name, budgetPrefix); ok {
			budget = strings.ToLower(budget)
			share, err := parseShare(budget, environment[name])
			note(name, err)
			option(name, riotlimit.WithBudget(budget, share))
			s.budgets = append(s.budgets, budget)
		}
	}
	return s, errors.Join(problems...)
}

// A byteSize is written with a unit, as in 64MiB or "1 GB".
type byteSize int64

func (b *byteSize) UnmarshalText(text []byte) error {
	const least = 1_000_000 // less is probably a number of MiB without its unit
	n, err := humanize.ParseBytes(string(text))
	if err == nil && (n > math.MaxInt64 || n > 0 && n < least) {
		err = strconv.ErrRange
	}
	*b = byteSize(n)
	return err
}

var wanted = map[reflect.Type]string{
	reflect.TypeFor[byteSize]():      "0 for none, or a size of at least 1MB such as 64MiB",
	reflect.TypeFor[uint16]():        "a number from 0 to 65535",
	reflect.TypeFor[int]():           "a whole number",
	reflect.TypeFor[bool]():          "true or false",
	reflect.TypeFor[time.Duration](): "a duration such as 30s or 5m",
}
