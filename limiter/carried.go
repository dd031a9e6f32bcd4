package limiter

import (
	"sync/atomic"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
)

// carriedKeys finds the key that a request brought. It keeps the last one, which
// saves hashing it again.
type carriedKeys struct{ last atomic.Pointer[apikey.Key] }

func (k *carriedKeys) of(c *call.Call) apikey.Choice {
	if c.IsBearer {
		return apikey.Choice{Prefer: apikey.Bearer}
	}
	secret := c.CarriedKey()
	if secret == "" {
		return apikey.Choice{Prefer: apikey.None}
	}
	key := k.last.Load()
	if key == nil || key.Secret() != secret {
		key = apikey.New(secret)
		k.last.Store(key)
	}
	return apikey.Choice{Prefer: key}
}
