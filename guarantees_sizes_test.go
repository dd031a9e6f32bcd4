package riotlimit_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestUnlistedPathsTakeBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.Bare(t, instant(), riotlimit.WithKey(testKey))
		grew := rig.HeapGrowth(func() {
			for i := range 200_000 {
				// Letters, so that nothing folds.
				r.Spend(1, europe+"/lol/new/v1/"+strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, fmt.Sprint(i)))
				time.Sleep(10 * ms)
			}
		})
		rig.Within(t, "heap growth", grew, -1<<20, 8<<20)
		rig.Equal(t, "buckets", len(r.Transport.Registry().Snapshot()[0].Buckets), 1+256+1)
		t.Logf("the heap grew by %d KiB", grew>>10)
	})
}

func TestOverflowBucketKeepsTheTightestLimit(t *testing.T) {
	rig.Setup{Methods: map[string]string{"GET /lol/tight": "2:10"}, Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		for i := range 256 {
			r.Spend(1, fmt.Sprintf("%s/lol/%c/%c", europe, 'a'+i/16, 'a'+i%16))
		}
		for range 5 {
			r.Spend(1, europe+"/lol/tight")
			r.Spend(1, europe+"/lol/loose")
		}
		rig.Equal(t, "ten calls at 2:10", r.Now(), 40*second)
	})
}

func TestSaturatedProductionKeyIsSmall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gateway := rig.Must(riottest.New(riottest.Config{Keys: map[string]string{"*": riottest.ProductionLimit}}))
		r := rig.Bare(t, gateway, riotlimit.WithKey(testKey))
		// Mastery's own limit has a 600 s window too, which is the worst case.
		grew := rig.HeapGrowth(func() { r.Spend(33_000, europe+"/lol/champion-mastery/v4/scores/by-puuid/p") })
		rig.Within(t, "heap growth", grew, -1<<20, 2<<20)
		rig.Within(t, "slots in use", r.AppWindow().Used, 1, 500)
		t.Logf("the heap grew by %d KiB", grew>>10)
	})
}

func TestHostsAndKeysAreBounded(t *testing.T) {
	for outcome, tc := range map[report.Outcome]struct {
		most int
		url  string
	}{
		report.TooManyHosts: {1024, "https://host%d.api.riotgames.com" + matchPath + "?api_key=k"},
		report.TooManyKeys:  {4096, urlA + "?api_key=k%d"},
	} {
		rig.Setup{App: "1:60", Keyless: true}.Play(t, func(t *testing.T, r *rig.Rig) {
			for i := range tc.most {
				r.Spend(1, fmt.Sprintf(tc.url, i))
			}
			time.Sleep(59 * second)
			_ = rig.Refusal(t, r.Get(fmt.Sprintf(tc.url, tc.most)).Err, outcome)
			rig.Equal(t, "the first still knows what it spent", r.Spend(1, fmt.Sprintf(tc.url, 0)), time.Minute)
			rig.Equal(t, "a new one, once others are idle", r.Spend(1, fmt.Sprintf(tc.url, tc.most)), time.Minute)
		})
	}
}

func TestHugeLimitHoldsAtFullSpeed(t *testing.T) {
	for name, url := range map[string]func(int) (string, []string){
		"normal": func(int) (string, []string) { return urlA, nil },
		"mixed":  func(i int) (string, []string) { return []string{urlA, urlB}[i%2], high[:2*(i%1000/999)] },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Setup{App: "12000:10", Methods: map[string]string{"*": "50000:10"}, Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
				for i := range 12_001 {
					path, header := url(i)
					r.Spend(1, path, header...)
				}
				rig.Within(t, "the call past the limit", r.Now(), 9*second, 10*second)
				time.Sleep(time.Minute)
				r.MustBeIdle()
			})
		})
	}
}
