package limiter

import (
	"fmt"
	"maps"
	"slices"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/report"
)

// A budget holds a class of traffic to a fraction of every limit. The zero value is no budget.
type budget struct {
	name     string
	fraction float64
}

func cleanBudgets(fractions map[string]float64) (map[string]budget, error) {
	budgets := map[string]budget{}
	for typed, fraction := range fractions {
		if err := call.CheckBudget(typed, fraction); err != nil {
			return nil, err
		}
		name := call.CleanName(typed)
		budgets[name] = budget{name, fraction}
	}
	return budgets, nil
}

func (p *Pacer) budget(name string) (budget, error) {
	if name == "" {
		return budget{}, nil
	}
	b, known := p.budgets[name]
	if !known {
		return b, fmt.Errorf("%w: unknown budget %.24q, want one of %q", report.ErrBadRequest, name, slices.Sorted(maps.Keys(p.budgets)))
	}
	return b, nil
}

// A share is a budget's own bucket, with the limits of its parent scaled down.
type share struct {
	budget
	*bucket
}

func (b *bucket) share(now moment, of budget) *bucket {
	for _, s := range b.shares {
		if s.budget == of {
			return s.bucket
		}
	}
	s := share{of, &bucket{scope: fmt.Sprintf("budget %q's %s", of.name, b.scope)}}
	s.pace.at, s.pace.credit = now, 1
	s.follow(now, b)
	s.learned = b.learned
	b.shares = append(b.shares, s)
	return s.bucket
}

func (s share) follow(now moment, parent *bucket) {
	limits := parent.limits()
	for i := range limits {
		// The hair keeps 0.29 of 100 from rounding down to 28.
		limits[i].Most = max(int(float64(limits[i].Most)*s.fraction+1e-9), 1)
	}
	s.setLimits(now, limits)
}
