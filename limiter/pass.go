package limiter

import (
	"cmp"
	"net/http"
	"time"

	"github.com/riotlimit/riotlimit/internal/call"
)

// A pass is what one attempt holds. The zero value holds nothing.
type pass struct {
	ticket ticket
	placed bool // it has a place under the cap
	grant  Grant

	// What came of it, for the hooks.
	sent    bool
	took    time.Duration
	changes limitChanges
}

func (a *pass) obtain(p *Pacer, c *call.Call) error {
	for {
		if err := p.admit(c, &a.ticket); err != nil {
			return err
		}
		a.placed = true
		if p.config.Ledger == nil {
			return c.Err() // admitted and cancelled at once
		}
		if mayLeave, err := a.claim(p, c); mayLeave || err != nil {
			return cmp.Or(err, c.Err())
		}
		a.end(p, nil)
		*a = pass{}
	}
}

// end gives back whatever the pass holds. resp is nil if no reply came.
func (a *pass) end(p *Pacer, resp *http.Response) {
	switch {
	case a.ticket.host == nil:
		return
	case !a.sent:
		a.ticket.void()
	case resp == nil:
		a.ticket.lose()
	default:
		var r reply
		if r.read(p, resp); !a.ticket.answerByShortcut(&r) {
			a.changes = a.ticket.answer(&r)
		}
	}
	if a.placed {
		p.cap.release() // only now, so that the next request sees any pause
	}
	if a.grant.Settle != nil {
		a.grant.Settle(a.settlement(resp))
	}
}
