package call

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/riotlimit/riotlimit/internal/apikey"
)

// Hints are what a caller says about a request, in its context or its headers.
type Hints struct {
	Urgent, HasPriority, HasKeyIndex bool
	KeyIndex                         int
	Game, Budget                     string
	Unit                             *apikey.Unit
}

type hintsKey struct{}

// WithHint returns a context with the hints of ctx, as changed by set.
func WithHint(ctx context.Context, set func(*Hints)) context.Context {
	hints := hintsOf(ctx)
	set(&hints)
	return context.WithValue(ctx, hintsKey{}, &hints)
}

func hintsOf(ctx context.Context) Hints {
	if hints, ok := ctx.Value(hintsKey{}).(*Hints); ok {
		return *hints
	}
	return Hints{}
}

// These headers speak to us, and are never sent on.
const (
	priorityHeader = "X-Priority"
	budgetHeader   = "X-Rate-Budget"
	keyIndexHeader = "X-Riot-Token-Index"
)

// named matches in any letter case, as some callers fill the map directly.
func named(name, want string) bool { return len(name) == len(want) && strings.EqualFold(name, want) }

func isHint(name string) bool {
	return named(name, priorityHeader) || named(name, budgetHeader) || named(name, keyIndexHeader)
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

func (h *Hints) read(header http.Header) error {
	for name, values := range header {
		if !isHint(name) || len(values) == 0 {
			continue
		}
		switch value := CleanName(values[0]); {
		case value == "":
		case named(name, priorityHeader):
			h.Urgent, h.HasPriority = value == "high", true
		case named(name, budgetHeader):
			h.Budget = value
		default:
			index, err := strconv.Atoi(value)
			if err != nil { // the text may be a key in the wrong header
				return fmt.Errorf("%w: %s must be a whole number", ErrBadRequest, keyIndexHeader)
			}
			h.KeyIndex, h.HasKeyIndex = index, true
		}
	}
	return nil
}
