// Package limiter has the pacer, the key selector, the concurrency cap, and the
// registry that holds their state. Most programs get them from riotlimit.Wrap.
//
// # Why no 429 can happen
//
// Riot counts a request in every window of two buckets: the key's on that host,
// and the operation's under that key. It does so at some unknown moment between
// our send and its reply. The pacer keeps two upper bounds on each window's
// count, and sends only when one of them leaves room, in every window at once.
//
// The first bound is a log (slots.go). A request holds a slot from its send until
// one window length after its reply. If two requests reach Riot within one window
// length, the earlier sent still held its slot when the later left. So no span of
// that length has more arrivals than the limit, whether Riot's windows are fixed
// or rolling. A request that ends in an error may still be on its way, and counts
// as in flight for a margin more (flights.go).
//
// The second is Riot's own count (tally.go). A count rises only when a request
// arrives, so it is at most the count last given, plus the requests that may have
// arrived since. This bound sees a fixed window start afresh, which the log cannot.
//
// Both hold for the key's only user, once the limits are known. Requests by
// others show as counts that we cannot account for: they join the log, and room
// is left for those not yet seen (others.go). That is an estimate, not a bound.
// Until an operation's limits are known, it has one request out at a time.
//
// # What else holds a request
//
// Every other rule can only delay a request, never let it past the bounds.
//
//   - pace.go spreads normal requests evenly, after a burst from idle.
//   - tail.go times a window's last slots.
//   - reserve.go leaves room for urgent bursts.
//   - pause.go parks a bucket after a 429 or a 503.
//   - budget.go holds a class of traffic to a share.
//   - claim.go asks other processes.
//
// ready.go puts these together for one bucket.
// deadline.go refuses what cannot leave in time, and lifts the pace for what can.
//
// The arithmetic takes the time as an argument and never waits. Waiters queue in
// lanes (lane.go), and one loop serves them (dispatch.go), under one lock and
// with one timer for each host. While nothing waits, nothing runs.
package limiter
