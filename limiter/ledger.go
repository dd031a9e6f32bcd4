package limiter

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/limiter/internal/queue"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// A Ledger keeps the slots and pauses that several processes share. It is the
// last gate: the pacer admits a request as usual, and then asks the ledger, outside
// every lock. A request that must wait goes back to its own process's queue, so
// no process's backlog stands in another's way. The contrib module has one on Redis.
type Ledger interface {
	// Claim takes a slot in every window of both buckets now, or in none. On an
	// error the request leaves anyway, on the strength of Riot's counts.
	Claim(ctx context.Context, claim Claim) (Grant, error)
}

// A Claim asks for the slots of one request.
type Claim struct {
	// Key is a hash of the API key.
	Key, Host, Operation string
	// App and Method are the limits as this process knows them, which may be a guess.
	App, Method []headers.Window
	// Urgent says that the request may use the room which normal ones leave.
	// Burst is then how many urgent requests its process has lately sent at once.
	Urgent bool
	Burst  int
	// Lease is how long the request counts as in flight, if it is never settled.
	Lease time.Duration
}

// A Grant answers a Claim.
type Grant struct {
	// Wait is 0 if the slots were taken, and otherwise the time until it is worth asking again.
	Wait time.Duration
	// Settle, if not nil, is called once when a request that did not have to wait
	// ends. It may come with an error, so that the ledger can record the request later.
	Settle func(Settlement)
}

// A Settlement says how a request ended. Its slots stay taken for one window
// length after that.
type Settlement struct {
	// Unsent frees the slots at once.
	Unsent bool
	// Margin is how much longer a request without a reply may be on its way.
	Margin time.Duration
	// App and Method are the limits that the reply advertised, if any.
	App, Method []headers.Window
	// AppPause and MethodPause are what is left of each bucket's pause.
	AppPause, MethodPause time.Duration
}

func claimFor(c *call.Call, permit *queue.Permit) Claim {
	state := permit.State()
	return Claim{
		Key: hex.EncodeToString(permit.Key.ID[:]), Host: c.Host, Operation: state.Operation,
		App: state.App, Method: state.Method,
		Urgent: c.Urgent(), Burst: state.UrgentBurst,
		Lease: quota.LongestFlight + quota.LateArrival,
	}
}

// settlementFor is for a permit that has ended with a reply.
func settlementFor(permit *queue.Permit, info headers.Info) Settlement {
	state := permit.State()
	if info.Replayed { // its limits may be old, and would replace the ledger's
		info = headers.Info{}
	}
	return Settlement{App: info.App, Method: info.Method, AppPause: state.AppPause, MethodPause: state.MethodPause}
}
