package quota

import "time"

const (
	// A bucket stays shared for this many of its main windows after others were
	// last seen, and for at least shortestMemory, so that a site's quiet spells
	// do not hide it.
	windowsOfMemory = 3
	shortestMemory  = time.Minute
)

// sharing is what the counts have shown of other users of the key.
type sharing struct {
	// shared ends only with a count that shows nobody else, so a process that
	// has been idle does not suppose that the others have gone.
	shared   bool
	until    Time
	refusals int // 429s for a full window, since the bucket became shared
}

func (s *sharing) counted(now Time, foreign int, span time.Duration) {
	switch {
	case foreign > 0:
		s.shared, s.until = true, now+max(windowsOfMemory*span, shortestMemory)
	case now >= s.until:
		*s = sharing{}
	}
}

func (s *sharing) refused() { s.refusals++ }
