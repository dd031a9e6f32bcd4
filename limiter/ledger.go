package limiter

import (
	"context"
	"time"

	"github.com/riotlimit/riotlimit/headers"
)

// A Ledger keeps the slots and pauses that several processes share. It is one
// more gate: the pacer admits a request as usual, and then claims its slots from
// the ledger, outside every lock. The contrib module has one on Redis.
type Ledger interface {
	// Claim books a slot in every window of both buckets, or in none. On an
	// error the request leaves anyway, on the strength of Riot's counts.
	Claim(ctx context.Context, claim Claim) (Grant, error)
}

// A Claim asks for the slots of one request.
type Claim struct {
	// Key is a hash of the API key.
	Key, Host, Operation string
	// App and Method are the limits as this process knows them, which may be a guess.
	App, Method []headers.Window
	// Within is the longest wait worth booking.
	Within time.Duration
	// Lease is how long after its wait the request counts as in flight, if it is never settled.
	Lease time.Duration
}

// A Grant answers a Claim.
type Grant struct {
	// Wait is the time until the booked slots are free. If none were booked, it
	// is the time until it is worth asking again.
	Wait time.Duration
	// Settle is nil if no slots were booked. Otherwise the pacer calls it once.
	Settle func(Settlement)
	// Unbroken is how far back the ledger's record is complete.
	Unbroken time.Duration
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
