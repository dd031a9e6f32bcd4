package report

import (
	"time"

	"github.com/riotlimit/riotlimit/priority"
)

// Hooks observe the layers. Any may be nil. Each runs on the goroutine of the
// request, outside every lock of ours, so it must be quick and safe for concurrent use.
type Hooks struct {
	Admission   func(Admission)
	Reply       func(Reply)
	Retry       func(Retry)
	LimitChange func(LimitChange)
	Bench       func(Bench)
	CacheUse    func(CacheUse)
}

// A Request names the request that an event is about.
type Request struct {
	Host, Operation string
	Priority        priority.Level
	// Key is the key's label. It is empty until a key is bound.
	Key string
	// Budget and Tenant are empty if the request names none.
	Budget, Tenant string
}

// An Admission is the end of one attempt's wait for quota. A request that leaves
// the queue for an identical one's reply has none, and is reported as CacheMerged.
type Admission struct {
	Request
	Outcome Outcome
	Waited  time.Duration
	// Limit is that of the RefusedError, if there is one.
	Limit string
}

// A Reply is the end of one attempt.
type Reply struct {
	Request
	// Status is 0 if no reply came.
	Status int
	Took   time.Duration
	// These are as in headers.Info, and are read only from a status of 400 or more.
	LimitType, TraceID string
	RetryAfter         time.Duration
}

// A Retry is the decision to make another attempt.
type Retry struct {
	Request
	// Status is that of the failed attempt, or 0 if no reply came.
	Status int
	Wait   time.Duration
}

// A LimitChange says that a reply advertised other limits than the one before.
type LimitChange struct {
	Request
	// Scope is "application" or "method".
	Scope string
	// Old and New are written as Riot writes them. Old is empty when a limit is first learned.
	Old, New string
}

// A Bench says that Riot keeps rejecting a key, or takes it again. Meanwhile a
// pool does without the key, if it has another that works.
type Bench struct {
	Request
	Recovered bool
}

// A CacheUse says how the cache dealt with a request.
type CacheUse struct {
	Request
	Result CacheResult
}

// A CacheResult says where a reply came from.
type CacheResult string

// Only a miss takes quota.
const (
	// CacheHit is a reply that the cache had kept.
	CacheHit CacheResult = "hit"
	// CacheMerged is the reply to another caller's identical request.
	CacheMerged CacheResult = "merged"
	// CacheMiss is a request that went on to the layers below.
	CacheMiss CacheResult = "miss"
)
