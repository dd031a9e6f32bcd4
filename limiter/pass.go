package limiter

import (
	"net/http"

	"github.com/riotlimit/riotlimit/internal/call"
)

// A pass is what one attempt holds. The zero value holds nothing.
type pass struct {
	ticket ticket
	placed bool // it has a place under the cap
	grant  Grant
	sent   bool
}

func (a *pass) obtain(p *Pacer, c *call.Call) error {
	if err := p.admit(c, &a.ticket); err != nil {
		return err
	}
	a.placed = true
	if p.config.Ledger != nil {
		if err := a.claim(p, c); err != nil {
			return err
		}
	}
	return c.Err() // admitted and cancelled at once
}

func (a *pass) end(p *Pacer, resp *http.Response) (out outcome) {
	switch {
	case a.ticket.host == nil:
		return out
	case !a.sent:
		a.ticket.void()
	case resp == nil:
		out.took = a.ticket.lose()
	default:
		var r reply
		r.read(p, resp)
		if p.config.Hooks.Reply != nil || !a.ticket.answerByShortcut(&r) { // the hook wants the time
			out = a.ticket.answer(&r)
		}
	}
	out.sent = a.sent
	if a.placed {
		p.cap.release() // only now, so that the next request sees any pause
	}
	if a.grant.Settle != nil {
		a.grant.Settle(a.settlement(resp))
	}
	return out
}
