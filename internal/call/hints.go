package call

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/priority"
)

// Hints are what a caller says about a request, in its context or its headers.
type Hints struct {
	Game, Budget, Tenant string
	KeyIndex             int
	HasKeyIndex          bool
	Unit                 *apikey.Unit

	maxWait time.Duration
}

type hintsKey struct{}

// WithHint returns a context with the hints of ctx, as changed by set.
func WithHint(ctx context.Context, set func(*Hints)) context.Context {
	hints := *hintsOf(ctx)
	set(&hints)
	return context.WithValue(ctx, hintsKey{}, &hints)
}

var noHints Hints

func hintsOf(ctx context.Context) *Hints {
	if hints, ok := ctx.Value(hintsKey{}).(*Hints); ok {
		return hints
	}
	return &noHints
}

// readHints takes the hints and the priority of a request's context.
func (c *Call) readHints(ctx context.Context) {
	c.Hints = hintsOf(ctx)
	c.priority, c.hasPriority = priority.From(ctx)
}

// Urgent reports whether the request's priority is high.
func (c *Call) Urgent() bool {
	if c.hasPriority {
		return c.priority >= priority.High
	}
	return c.Settings.Priority >= priority.High
}

// Budget returns the name of the request's budget, or "".
func (c *Call) Budget() string { return cmp.Or(c.Hints.Budget, c.Settings.Budget) }

// WaitLeft returns what is unspent of the longest time in queues and between attempts, or Never.
func (c *Call) WaitLeft() time.Duration {
	if longest := min(cmp.Or(c.Hints.maxWait, Never), cmp.Or(c.Settings.MaxWait, Never)); longest < Never {
		return max(longest-c.Queued-c.Backoff, 0)
	}
	return Never
}

// These headers speak to us, and are never sent to Riot.
const (
	priorityHeader = "X-Priority"
	budgetHeader   = "X-Rate-Budget"
	tenantHeader   = "X-Rate-Tenant"
	maxWaitHeader  = "X-Max-Wait"
	keyIndexHeader = "X-Riot-Token-Index"
)

// TimeoutHeader tells a proxy that owns the queue how long it is until the request's deadline.
const TimeoutHeader = "X-Timeout"

// named matches in any letter case, as some callers fill the map directly.
func named(name, want string) bool { return len(name) == len(want) && strings.EqualFold(name, want) }

func isHint(name string) bool {
	return named(name, priorityHeader) || named(name, budgetHeader) || named(name, tenantHeader) ||
		named(name, maxWaitHeader) || named(name, keyIndexHeader) || named(name, TimeoutHeader)
}

// CleanName returns a word as it was meant, however it was typed.
func CleanName(typed string) string { return strings.ToLower(strings.Trim(typed, " \t\r\n\"'")) }

// CheckBudget says what is wrong with a budget's definition, if anything.
func CheckBudget(name string, share float64) error {
	if CleanName(name) != "" && 0 < share && share <= 1 {
		return nil
	}
	return fmt.Errorf("want a name and a share above 0 and at most 1, not %q and %v", name, share)
}

// withHeaderHints puts the hints of a header in the context, where they outlive
// the header. Its errors do not repeat a value, which may be a key in the wrong header.
func withHeaderHints(ctx context.Context, header http.Header) (context.Context, error) {
	for name, values := range header {
		if !isHint(name) || len(values) == 0 {
			continue
		}
		switch value := CleanName(values[0]); {
		case value == "":
		case named(name, priorityHeader) && value == "high":
			ctx = priority.With(ctx, priority.High)
		case named(name, priorityHeader):
			ctx = priority.With(ctx, priority.Normal)
		case named(name, budgetHeader):
			ctx = WithHint(ctx, func(h *Hints) { h.Budget = value })
		case named(name, tenantHeader):
			ctx = WithHint(ctx, func(h *Hints) { h.Tenant = value })
		case named(name, maxWaitHeader):
			wait, err := ParseDuration(maxWaitHeader, value)
			if err != nil {
				return nil, err
			}
			ctx = WithHint(ctx, func(h *Hints) { h.maxWait = max(wait, 1) }) // 0 would mean no bound
		case named(name, keyIndexHeader):
			index, err := strconv.Atoi(value)
			if err != nil {
				return nil, fmt.Errorf("%w: %s must be a whole number", ErrBadRequest, keyIndexHeader)
			}
			ctx = WithHint(ctx, func(h *Hints) { h.KeyIndex, h.HasKeyIndex = index, true })
		}
	}
	return ctx, nil
}

// ParseDuration reads the value of the named header. A bare number is seconds, as in Retry-After.
func ParseDuration(header, value string) (time.Duration, error) {
	value = strings.ReplaceAll(CleanName(value), " ", "")
	if strings.Trim(value, "0123456789.") == "" {
		value += "s"
	}
	if d, err := time.ParseDuration(value); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf("%w: %s must be a duration such as 3s or 500ms", ErrBadRequest, header)
}
