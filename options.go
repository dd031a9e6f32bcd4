package riotlimit

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/backoff"
	"github.com/riotlimit/riotlimit/cache"
	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/internal/route"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
)

// An Option changes one setting. A bad value makes New fail with an error that names the option.
type Option func(*config) error

type config struct {
	keyOptions
	settings        call.Settings
	clock           clockwork.Clock
	pacer           limiter.PacerConfig
	retrier         backoff.Config
	hooks           report.Hooks
	logger          *slog.Logger
	newCache        *cache.Config
	newCap          int
	unlimited       bool
	rateLimitErrors bool
}

var errNil = errors.New("the argument is nil")

func option(name string, set func(*config) error) Option {
	return func(c *config) error {
		if err := set(c); err != nil {
			return fmt.Errorf("riotlimit: %s: %w", name, err)
		}
		return nil
	}
}

// apply reports every bad option, not just the first.
func (c *config) apply(opts []Option) error {
	var errs []error
	for i, opt := range opts {
		if opt == nil {
			errs = append(errs, fmt.Errorf("riotlimit: the option at index %d is nil", i))
		} else {
			errs = append(errs, opt(c))
		}
	}
	if name := c.settings.Budget; name != "" && c.pacer.Budgets[name] == 0 && !c.unlimited {
		errs = append(errs, fmt.Errorf("riotlimit: WithDefaultBudget: no WithBudget defines %q", name))
	}
	return errors.Join(errs...)
}

func atLeast[N int | time.Duration](n, least N) error {
	if n < least {
		return fmt.Errorf("want at least %v, not %v", least, n)
	}
	return nil
}

func failIf(bad bool, err error) error {
	if bad {
		return err
	}
	return nil
}

// WithClock sets the clock for every reading of time and every wait. Transports
// that share a registry share its clock.
func WithClock(clock clockwork.Clock) Option {
	return option("WithClock", func(c *config) error {
		c.clock = clock
		return failIf(clock == nil, errNil)
	})
}

// WithRegistry shares rate state with other transports. Those that use the same key must.
func WithRegistry(r *limiter.Registry) Option {
	return option("WithRegistry", func(c *config) error {
		c.pacer.Registry = r
		return failIf(r == nil, errNil)
	})
}

// WithLedger shares the limits with other processes. The contrib module has a ledger on Redis.
func WithLedger(l limiter.Ledger) Option {
	return option("WithLedger", func(c *config) error {
		c.pacer.Ledger = l
		return failIf(l == nil, errNil)
	})
}

// WithBaseURL sends requests for Riot to a proxy, with the key. In a template
// such as "https://proxy.internal/{routing}/{game}", {routing} is the first label
// of Riot's host, and {game} takes the place of the path's first segment.
func WithBaseURL(template string) Option {
	return option("WithBaseURL", func(c *config) (err error) {
		c.settings.BaseURL, err = route.ParseBaseURL(template)
		return err
	})
}

// WithConcurrency allows at most n requests in flight, to all hosts together. For a
// bound on each host, give each a sibling with this option. The default is no bound.
func WithConcurrency(n int) Option {
	return option("WithConcurrency", func(c *config) error {
		c.newCap = n
		return atLeast(n, 1)
	})
}

// WithCache merges identical GETs that are waiting or in flight, and keeps
// finished matches and timelines. Siblings share the cache unless they get their own.
func WithCache(cacheConfig cache.Config) Option {
	return func(c *config) error {
		c.newCache = &cacheConfig
		return nil
	}
}

// WithoutLimiting removes the pacer, for use behind a proxy that owns the queue.
// With WithBaseURL, the proxy gets each request's priority, budget, tenant, deadline and longest wait.
func WithoutLimiting() Option {
	return func(c *config) error {
		c.unlimited = true
		return nil
	}
}

// WithInitialLimit sets a key's application limit until a reply tells the real
// one. The default is a development key's, "20:1,100:120".
func WithInitialLimit(limit string) Option {
	return option("WithInitialLimit", func(c *config) error {
		c.pacer.InitialLimit = call.CleanName(limit)
		_, err := headers.ParseLimits(c.pacer.InitialLimit)
		return err
	})
}

// WithoutCounts ignores the counts in Riot's replies. The pacer then cannot see
// what an earlier process or another program has spent.
func WithoutCounts() Option {
	return func(c *config) error {
		c.pacer.IgnoreCounts = true
		return nil
	}
}

// WithPacing sets how normal requests are spread. The default is limiter.Smooth.
func WithPacing(mode limiter.Pacing) Option {
	return option("WithPacing", func(c *config) error {
		c.pacer.Pacing = mode
		return failIf(mode < limiter.Smooth || mode > limiter.Bursty, errors.New("want limiter.Smooth, Even or Bursty"))
	})
}

// WithMaxWait bounds the time that a request spends in queues and between
// attempts. One that the limits cannot let out in that time fails at once. The
// default, 0, leaves the bound to its context.
func WithMaxWait(d time.Duration) Option {
	return option("WithMaxWait", func(c *config) error {
		c.settings.MaxWait = d
		return atLeast(d, 0)
	})
}

// WithQueueLength bounds the waiters for each host and priority. The default is 100,000.
func WithQueueLength(n int) Option {
	return option("WithQueueLength", func(c *config) error {
		c.pacer.QueueLength = n
		return atLeast(n, 1)
	})
}

// WithBudget defines a class of traffic that may take at most share of every
// limit, such as 0.3. Requests join it through InBudget or WithDefaultBudget.
func WithBudget(name string, share float64) Option {
	return option("WithBudget", func(c *config) error {
		budgets := map[string]float64{} // a sibling's must not change its parent's
		maps.Copy(budgets, c.pacer.Budgets)
		budgets[call.CleanName(name)], c.pacer.Budgets = share, budgets
		return call.CheckBudget(name, share)
	})
}

// WithDefaultBudget sets the budget of requests that name none. "" means no budget.
func WithDefaultBudget(name string) Option {
	return func(c *config) error {
		c.settings.Budget = call.CleanName(name)
		return nil
	}
}

// WithDefaultPriority sets the priority of requests that name none.
func WithDefaultPriority(level priority.Level) Option {
	return option("WithDefaultPriority", func(c *config) error {
		c.settings.Priority = level
		return failIf(level != priority.Normal && level != priority.High, errors.New("want priority.Normal or High"))
	})
}

// WithDefaultGame sets the game whose key serves paths under /riot; see ForGame.
func WithDefaultGame(game string) Option {
	return option("WithDefaultGame", func(c *config) (err error) {
		c.settings.Game, err = apikey.CleanGame(game)
		return err
	})
}

// WithAttemptTimeout bounds each attempt, from its send until its body is read.
// Unlike http.Client.Timeout it leaves out the queue. The default, 0, is no bound.
func WithAttemptTimeout(d time.Duration) Option {
	return option("WithAttemptTimeout", func(c *config) error {
		c.settings.AttemptTimeout = d
		return atLeast(d, 0)
	})
}

// WithRetries sets how many attempts may follow the first. The default is 3, and 0 switches retries off.
func WithRetries(n int) Option {
	return option("WithRetries", func(c *config) error {
		c.retrier.Attempts = min(n, math.MaxInt-1) + 1
		return atLeast(n, 0)
	})
}

// WithRetryPolicy sets what is worth a retry. The default is backoff.RetryTransient.
func WithRetryPolicy(policy retryablehttp.CheckRetry) Option {
	return option("WithRetryPolicy", func(c *config) error {
		c.retrier.CheckRetry = policy
		return failIf(policy == nil, errNil)
	})
}

// WithBackoff sets the wait before a retry. With a nil policy that is the reply's
// Retry-After, and without one it doubles from shortest up to longest, with
// jitter. The defaults are 1 s, 120 s and nil.
func WithBackoff(shortest, longest time.Duration, policy retryablehttp.Backoff) Option {
	return option("WithBackoff", func(c *config) error {
		c.retrier.MinDelay, c.retrier.MaxDelay, c.retrier.Backoff = shortest, longest, policy
		return errors.Join(atLeast(shortest, 1), atLeast(longest, shortest))
	})
}

// WithMaxRetryAfter sets the longest Retry-After to wait for. Past it the caller
// gets the reply at once. The default is 120 s.
func WithMaxRetryAfter(d time.Duration) Option {
	return option("WithMaxRetryAfter", func(c *config) error {
		c.retrier.MaxRetryAfter = d
		return atLeast(d, 1)
	})
}

// WithRateLimitErrors returns a final 429 as a *report.RateLimitError and not as
// a response. That stops an SDK which would retry it for ever.
func WithRateLimitErrors() Option {
	return func(c *config) error {
		c.rateLimitErrors = true
		return nil
	}
}

// WithHooks adds hooks to those given before.
func WithHooks(hooks report.Hooks) Option {
	return func(c *config) error {
		c.hooks = event.Join(c.hooks, hooks)
		return nil
	}
}

// WithLogger logs one line for a 429, a rejected key, a changed limit, a refusal or a long wait.
func WithLogger(logger *slog.Logger) Option {
	return option("WithLogger", func(c *config) error {
		c.logger = logger
		return failIf(logger == nil, errNil)
	})
}
