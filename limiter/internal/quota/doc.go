// Package quota says when a request may leave without breaking a limit.
//
// It is arithmetic only. Every method takes the time as an argument, none waits,
// and the caller does the locking. Call [Bucket.Advance] first; the questions,
// such as [Bucket.ReadyAt], then change nothing.
//
// # Why no 429 can happen
//
// Riot counts a request in every window of a bucket, at some unknown moment
// between our send and its reply. A window keeps two upper bounds on Riot's
// count, and has room if either says so. A bucket is ready when all of its
// windows have room.
//
// The first bound is a log. A request holds a slot from its send until one
// window length after its reply. If two requests reach Riot within one window
// length, the one sent earlier still held its slot when the other left. So no
// span of that length has more arrivals than the limit, whether Riot's windows
// are fixed or rolling. A request that ends in an error may still be on its way,
// so it stays in flight for [LateArrival] longer.
//
// The second bound is Riot's own count. A count rises only when a request
// arrives, so it is at most the count last given plus the requests that may have
// arrived since. This bound sees a fixed window reset, which the log cannot.
//
// Both hold for the key's only user, once the limits are known. Until then a
// bucket sends single probes.
//
// # Other users of the key
//
// Requests by others show as counts that ours do not explain. They join the log,
// and the bucket reports [Bucket.Others]. Those that no count has shown yet
// cannot be bounded, so the guarantee ends there. Only then can a request leave
// while both bounds say that a window is full: after a 429 has said when it
// resets, and at [Bucket.RiskAt].
package quota

import (
	"time"

	"github.com/riotlimit/riotlimit/internal/call"
)

// A Time is the time since an epoch that the caller chooses. It must never run backwards.
type Time = time.Duration

// Never is later than every other Time, yet small enough to add to.
const Never Time = call.Never
