package limiter

import "time"

// Limits on state, which docs/guarantees.md lists. Riot has about 25 hosts and
// 82 operations, and few programs have more than a handful of keys.
const (
	mostHosts              = 1024
	mostKeysPerHost        = 4096
	mostUnlistedOperations = 256
)

// A sweeper decides when a table looks for idle entries to drop: each time that
// it has doubled, and once a second while it is full. Adding is then cheap on
// average, and so is refusing.
type sweeper struct {
	survivors int
	sweptAt   time.Time
}

// makeRoom calls sweep if one is due, and reports whether another entry fits.
// sweep returns how many entries are left.
func (s *sweeper) makeRoom(now time.Time, size, most int, sweep func() int) bool {
	const small = 64 // a table this small keeps its idle entries, and so their learned limits
	full := size >= most
	if full && now.Sub(s.sweptAt).Abs() >= time.Second || !full && size >= max(2*s.survivors, small) {
		size = sweep()
		s.survivors, s.sweptAt = size, now
	}
	return size < most
}
