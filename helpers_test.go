package riotlimit_test

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/riotlimit/riotlimit/internal/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Short names for what nearly every test uses.
const (
	testKey, roomy             = rig.Key, rig.Roomy
	europe, matchPath, account = rig.Europe, rig.MatchPath, rig.AccountURL
	opA, urlA                  = rig.MatchOp, rig.MatchURL
	opB, urlB                  = rig.TimelineOp, rig.TimelineURL

	ms, second = time.Millisecond, time.Second
)

var high, bursty, noRetries = rig.High, rig.Bursty, rig.NoRetries
