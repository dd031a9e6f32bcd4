package limiter

import (
	"net/http"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/limiter/internal/queue"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// readReply says what a response means for its buckets.
func readReply(resp *http.Response) (queue.Kind, headers.Info) {
	info := headers.Parse(resp.Header)
	status := resp.StatusCode
	tooMany := status == http.StatusTooManyRequests
	switch {
	case info.Replayed:
		return queue.Replayed, headers.Info{}
	case tooMany && (info.LimitType == "application" || info.LimitType == "user"):
		return queue.AppLimited, info
	case tooMany && (info.LimitType == "method" || info.LimitType == "server"):
		return queue.MethodLimited, info
	case (tooMany || status == http.StatusServiceUnavailable) && info.RetryAfter > 0:
		return queue.ServiceBusy, info
	case tooMany || status >= http.StatusInternalServerError:
		return queue.Failed, info
	case status/100 == 2:
		return queue.Succeeded, info
	}
	return queue.Declined, info
}

func limitOf(w headers.Window) quota.Limit { return quota.Limit{Max: w.Limit, Span: w.Span} }

// appendCounts adds the windows of a reply to counts.
func appendCounts(counts []quota.Count, windows []headers.Window, ignoreCounts bool) []quota.Count {
	for _, w := range windows {
		if ignoreCounts {
			w.Count = 0
		}
		counts = append(counts, quota.Count{Limit: limitOf(w), N: w.Count})
	}
	return counts
}
