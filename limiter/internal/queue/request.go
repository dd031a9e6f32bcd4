package queue

import (
	"time"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/limiter/internal/pace"
)

// A Class is everything that decides when a request may leave, so the waiters of
// a class are all ready at the same time.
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
	// OpensUnit marks a request that will bind its unit of work to a key.
	OpensUnit bool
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
	// Unit is the unit of work, if the request opens one.
	Unit *apikey.Unit
	// HadTurn puts a request that has waited once already, such as a retry, at the front of its line.
	HadTurn bool
	// If Twins.Exist, an identical request will probably answer this one. It then
	// adds nothing to the length of a line, and is never refused early.
	Twins call.Twins

	// TimeLeft is the time until the deadline, and WaitLeft the longest that the
	// request may wait. Either may be quota.Never.
	TimeLeft, WaitLeft time.Duration

	// Guess is the application limit of a key that has had no reply yet.
	Guess []headers.Window
	// MaxWaiting is the most waiters of one priority on the host.
	MaxWaiting int
}

// timeLimit returns the shorter of r's two, or quota.Never.
func (r *Request) timeLimit() time.Duration { return max(min(r.TimeLeft, r.WaitLeft), 1) }

func (r *Request) twinWasSent() bool {
	select {
	case <-r.Twins.Sent:
		return true
	default:
		return false
	}
}

// level indexes what is kept for each priority.
func level(urgent bool) int {
	if urgent {
		return 1
	}
	return 0
}
