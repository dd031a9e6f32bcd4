package pace

import (
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

const (
	// Some accounts and matches always give a 500, so it takes this many different
	// resources in a row to show that the operation itself is down.
	resourcesInOutage = 20
	// A run of 5xx is forgotten after this long without one. A pause does not count.
	longestGap = 30 * time.Second
	// A service that asks for another wait within this time is still in the same trouble.
	stillBusy = time.Minute
)

// An outage is a run of 5xx from one operation. Once it is long enough, one normal
// request leaves after each pause, as a probe, and the next pause is twice as long.
type outage struct {
	resources   []uint64
	pause       time.Duration // 0 until the run is long enough
	pausedUntil quota.Time
	forgetAt    quota.Time
}

func (o *outage) down(now quota.Time) bool { return o.pause > 0 && now < o.forgetAt }

func (o *outage) pauseLonger(now quota.Time) {
	o.pause = quota.NextPause(o.pause)
	o.pausedUntil = now + o.pause
	o.forgetAt = o.pausedUntil + longestGap
}

// ServerError notes a 5xx for a resource of p's operation.
func (p *Pace) ServerError(now quota.Time, resource uint64) {
	o := &p.outage
	if now >= o.forgetAt {
		*o = outage{}
	}
	o.forgetAt = max(now, o.pausedUntil) + longestGap
	if o.pause > 0 || slices.Contains(o.resources, resource) {
		return
	}
	if o.resources = append(o.resources, resource); len(o.resources) == resourcesInOutage {
		o.pauseLonger(now)
	}
}

// Served notes a reply that is no 5xx, which ends a run of them.
func (p *Pace) Served() { p.outage = outage{} }

// ServiceBusy notes that the service behind p's operation asked to wait until the
// given time. The first time, that pauses the normal requests of the whole
// application as well, in case the trouble is wider.
func (p *Pace) ServiceBusy(now, until quota.Time, app *Pace) {
	if now >= p.busyUntil {
		app.pausedUntil = max(app.pausedUntil, until)
	}
	p.busyUntil = max(p.busyUntil, until+stillBusy)
}

// PausedUntil returns the end of the last pause that holds normal requests only.
func (p *Pace) PausedUntil() quota.Time { return max(p.pausedUntil, p.outage.pausedUntil) }
