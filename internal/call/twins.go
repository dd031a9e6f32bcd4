package call

import "errors"

// ErrMerged takes a request back up to the cache, unsent, because an identical
// one has been sent. No caller sees it.
var ErrMerged = errors.New("riotlimit: an identical request was sent first")

// Twins is what the cache tells the layers below it about identical requests.
// The zero value is for a request that is never merged.
type Twins struct {
	// Exist says that an identical request was already waiting or in flight when this one came.
	Exist bool
	// Sent is closed when an identical request is sent.
	Sent <-chan struct{}
	// Lead is called as the request is sent, and closes Sent for its twins. It reports
	// false if one of them was first. After that a request and its retries go their own way.
	Lead func() bool
}
