package quota

import (
	"cmp"
	"time"
)

const (
	// Other users are remembered for this many main windows after they were last
	// seen, and for at least shortestMemory, so that a site's quiet spells do not hide it.
	windowsOfMemory = 3
	shortestMemory  = time.Minute
)

// Others is what the counts have shown of other users of the key.
type Others struct {
	// Seen ends only with a count that shows nobody else, so a process that has
	// been idle does not suppose that the others have gone.
	Seen bool
	// Refusals counts the 429s for a full window. It leaves out the window in which
	// they were first seen, which we may have begun with a burst as if we were alone.
	Refusals int

	refusalsFrom, until Time
}

// counted notes a count that had the given number of requests by others.
func (o *Others) counted(now Time, foreign int, span time.Duration) {
	switch {
	case foreign > 0:
		o.Seen, o.refusalsFrom, o.until = true, cmp.Or(o.refusalsFrom, now+span), now+max(windowsOfMemory*span, shortestMemory)
	case now >= o.until:
		*o = Others{}
	}
}
