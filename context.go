package riotlimit

import (
	"context"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
)

// ForGame returns a context whose requests under /riot, such as account
// look-ups, use the key of the given game. The IDs that they return work only
// with that key.
func ForGame(ctx context.Context, game string) context.Context {
	return call.WithHint(ctx, func(h *call.Hints) { h.Game = call.CleanName(game) })
}

// InBudget returns a context whose requests spend the named budget; see
// WithBudget. The header X-Rate-Budget does the same, and takes precedence.
func InBudget(ctx context.Context, name string) context.Context {
	return call.WithHint(ctx, func(h *call.Hints) { h.Budget = call.CleanName(name) })
}

// ForTenant returns a context whose requests are made for the named tenant, such
// as a customer or a chat server. Tenants of one priority take turns. Any name
// will do, and costs nothing once its requests have left. The header
// X-Rate-Tenant does the same, and takes precedence.
func ForTenant(ctx context.Context, name string) context.Context {
	return call.WithHint(ctx, func(h *call.Hints) { h.Tenant = call.CleanName(name) })
}

// StickToKey returns a context for one unit of work, whose requests all use the
// same key of a pool. The IDs that they fetch are then consistent.
func StickToKey(ctx context.Context) context.Context {
	return call.WithHint(ctx, func(h *call.Hints) { h.Unit = &apikey.Unit{} })
}

// PinKey returns a context whose requests use the pool's key at index, from 0,
// and no other. The header X-Riot-Token-Index does the same, and takes precedence.
func PinKey(ctx context.Context, index int) context.Context {
	return call.WithHint(ctx, func(h *call.Hints) { h.KeyIndex, h.HasKeyIndex = index, true })
}
