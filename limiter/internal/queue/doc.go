// Package queue decides which waiting request goes next.
//
// A [Host] has one lock and one timer, so a request takes a slot in all of its
// buckets or in none. It leaves at the later of two times: when package quota
// says that it may, and when package pace says that it should.
//
// Requests of one [Class] wait in one line, in which tenants take turns. A line is
// known to the account of every key that may serve it. When an account has a slot,
// it chooses among the lines that are ready:
//
//  1. a normal line, if 19 urgent requests have left in a row;
//  2. then an urgent line;
//  3. then the line whose last turn is longest ago.
//
// The first waiter of that line whose reply can come in time gets a [Permit].
// While nothing waits, nothing runs.
//
// An urgent request, and one with a longest wait, is refused as soon as the limits
// cannot let it out in time. Only a bound may refuse, never an estimate. Any other
// request waits out its deadline, since waiting is the only brake that a pool of
// workers has: refused at once, each would take the next item and lose that too.
package queue
