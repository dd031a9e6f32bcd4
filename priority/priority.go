// Package priority lets user-facing requests overtake background work.
//
// A request takes its level from the header X-Priority, else from its context,
// else from its client. The header's value is "high", in any letter case;
// anything else means Normal. The header is never sent to Riot.
package priority

import "context"

// A Level says how urgent a request is.
type Level int

const (
	// Normal requests leave at an even pace, and wait out their deadlines.
	Normal Level = iota
	// High requests skip the pace and go first, but stay inside the limits.
	// One that cannot leave before its deadline fails at once.
	// However many there are, Normal ones keep one slot in 20.
	High
)

// String returns "normal" or "high".
func (l Level) String() string {
	if l >= High {
		return "high"
	}
	return "normal"
}

type levelKey struct{}

// With returns a context whose requests have the given level.
func With(ctx context.Context, level Level) context.Context {
	return context.WithValue(ctx, levelKey{}, level)
}

// From returns the level that With gave to ctx, and reports whether it gave one.
func From(ctx context.Context) (Level, bool) {
	level, ok := ctx.Value(levelKey{}).(Level)
	return level, ok
}
