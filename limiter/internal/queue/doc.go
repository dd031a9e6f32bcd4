// Package queue decides which waiting request goes next.
//
// A [Host] has one lock and one timer, so a request takes a slot in all of its
// buckets or in none. It leaves at the later of two times: when package quota
// says that it may, and when package pace says that it should.
//
// Requests of one [Class] wait in one line, with a first-come lane for each
// tenant. A line is known to the account of every key that may serve it. When an
// account has a slot, it chooses among the first waiters of its lines:
//
//  1. a normal request that is owed its one slot in 20;
//  2. then urgent requests;
//  3. then the tenant whose last turn is longest ago;
//  4. then the oldest.
//
// The chosen waiter gets a [Permit]. While nothing waits, nothing runs.
//
// A waiter with a time limit is refused as soon as the limits cannot let it out in
// time; only a bound may refuse, never an estimate. If only the pace would make it
// late, it is "pressed", and its line may hurry. If its reply would come too late,
// it is passed over in favour of those behind it.
package queue
