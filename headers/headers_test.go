package headers_test

import (
	"fmt"
	"net/http"

	"github.com/riotlimit/riotlimit/headers"
)

func ExampleParse() {
	info := headers.Parse(http.Header{
		"X-App-Rate-Limit":       {"100:120,20:1"},
		"X-App-Rate-Limit-Count": {"21:1,41:120"},
		"X-Method-Rate-Limit":    {"2000:10"},
		"X-Rate-Limit-Type":      {"Application"},
		"Retry-After":            {"2"},
		"X-Riot-Edge-Trace-Id":   {"abc"},
	})
	fmt.Printf("%+v\n%+v\n", info.App, info.Method)
	fmt.Println(info.LimitType, info.RetryAfter, info.TraceID)
	// Output:
	// [{Limit:20 Span:1s Count:21} {Limit:100 Span:2m0s Count:41}]
	// [{Limit:2000 Span:10s Count:0}]
	// application 2s abc
}
