package main

import (
	"time"

	"github.com/riotlimit/riotlimit/riottest"
)

// newDemo returns the fake behind -demo. It is strict, so that a call which Riot would refuse fails here too.
func newDemo() (*riottest.Gateway, error) {
	latency := func() (there, back time.Duration) { return 20 * time.Millisecond, 40 * time.Millisecond }
	return riottest.New(riottest.Config{Latency: latency, Strict: true})
}
