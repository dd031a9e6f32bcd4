package queue

import (
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/limiter/internal/pace"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// A Class is everything that decides when a request may leave, so only the first
// waiter of a class is ever examined.
type Class struct {
	Keys      apikey.Choice
	Operation string
	Budget    Budget
	Urgent    bool
	Mode      pace.Mode
	// Gated says that the request is urgent, and that a ledger will check it against what other processes have sent.
	Gated bool
	// Cap, if not nil, must have a place for the request as well.
	Cap *Cap

	// opensUnit marks the request that will bind a unit of work to a key.
	opensUnit bool
}

// A Budget holds some traffic to a share of every limit. The zero value is no budget.
type Budget struct {
	Name  string
	Share float64
}

// A Request asks for a permit.
type Request struct {
	Class
	// Unlisted marks an operation whose name was made from its path, and so may be any of countless names.
	Unlisted bool
	Tenant   string
	// Unit, if not nil, is a unit of work that has no key yet.
	Unit *apikey.Unit

	// TimeLeft is the time until the deadline, and WaitLeft the longest that the
	// request may wait. quota.Never or more means no bound.
	TimeLeft, WaitLeft time.Duration
	// WantedIn, if not 0, is a time limit that is worth hurrying for, but not refusing for.
	WantedIn time.Duration
	// Deadline identifies the deadline, so that the calls of one job are known as such.
	Deadline time.Time

	// Guess is the application limit of a key that has had no reply yet.
	Guess []quota.Limit
	// MaxWaiting is the most waiters of one priority on the host.
	MaxWaiting int

	inJob bool // it has the very deadline of the request before it
}

// level indexes what is kept for each priority.
func level(urgent bool) int {
	if urgent {
		return 1
	}
	return 0
}
