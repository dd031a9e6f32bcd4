package pace

import (
	"math"
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// Bursts are remembered for one to two of these, which outlasts the quiet spells of a small site.
const burstMemory = time.Hour

// A headroom measures urgent bursts, so that normal requests can leave room for the next.
type headroom struct {
	// ahead is the size of the present burst: urgent requests, less what the nominal rate has allowed since.
	ahead float64
	at    quota.Time
	// The largest burst of the burstMemory that includes at, and of the one before.
	peak, previousPeak int
}

func (h *headroom) urgent(now quota.Time, interval time.Duration) {
	h.peak, h.previousPeak = h.peaks(now)
	h.ahead = max(h.ahead-float64(now-h.at)/float64(interval), 0) + 1
	h.peak, h.at = max(h.peak, int(math.Ceil(h.ahead))), now
}

func (h *headroom) peaks(now quota.Time) (current, previous int) {
	switch now/burstMemory - h.at/burstMemory {
	case 0:
		return h.peak, h.previousPeak
	case 1:
		return 0, h.peak
	}
	return 0, 0
}

// burst returns the size of the largest recent burst.
func (h *headroom) burst(now quota.Time) int {
	current, previous := h.peaks(now)
	return max(current, previous)
}
