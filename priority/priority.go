// Package priority lets user-facing requests overtake background work.
//
// A request takes its level from the header X-Priority, else from its context,
// else from its client. The header's value is "high", in any letter case;
// anything else means Normal. The header is never sent on.
package priority

import (
	"context"

	"github.com/riotlimit/riotlimit/internal/call"
)

// A Level says how urgent a request is.
type Level int

const (
	// Normal requests leave at an even pace, first come first served.
	Normal Level = iota
	// High requests skip the pace and go first, but stay inside the limits.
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

// With returns a context whose requests have the given level.
func With(ctx context.Context, level Level) context.Context {
	return call.WithHint(ctx, func(h *call.Hints) { h.Urgent, h.HasPriority = level >= High, true })
}
