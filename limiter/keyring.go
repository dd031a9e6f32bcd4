package limiter

import (
	"fmt"
	"hash/maphash"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/riotlimit/riotlimit/internal/apikey"
)

// maxOwners bounds the memory of which key encrypted which ID, to about 8 MiB.
const maxOwners = 65_536

// A Keyring holds the keys of one or more Selectors. It is safe for concurrent
// use, and printing it shows no key.
type Keyring struct {
	keys    apikey.Ring
	carried apikey.Carried
	turns   atomic.Uint64
	seed    maphash.Seed
	owners  *lru.Cache[uint64, *apikey.Key]
}

// NewKeyring returns a keyring with a key for each of some games, and a pool for
// all other requests. Either may be empty, and a single key is a pool of one.
//
// Riot forbids pooling applications to get round its limits, and encrypts IDs
// for each application: those fetched with one key do not work with another.
func NewKeyring(pool []string, games map[string]string) (*Keyring, error) {
	k := emptyKeyring()
	if err := k.Replace(pool, games); err != nil {
		return nil, err
	}
	return k, nil
}

func emptyKeyring() *Keyring {
	owners, _ := lru.New[uint64, *apikey.Key](maxOwners) // only a size below 1 is an error
	return &Keyring{carried: apikey.NewCarried(), seed: maphash.MakeSeed(), owners: owners}
}

// Replace swaps all the keys at once. Waiting requests move to the new keys, and
// a key that stays keeps its state. On an error nothing changes.
func (k *Keyring) Replace(pool []string, games map[string]string) error {
	if err := k.keys.Replace(pool, games); err != nil {
		return fmt.Errorf("limiter: %w", err)
	}
	return nil
}

// nextInTurn rotates through keys, passing over those that rest on the bench.
func (k *Keyring) nextInTurn(keys []*apikey.Key, now time.Time) *apikey.Key {
	key := keys[0]
	for range len(keys) {
		key = keys[(k.turns.Add(1)-1)%uint64(len(keys))]
		if key.RestLeft(now) == 0 {
			break
		}
	}
	return key
}

// owner returns the key that is known to have encrypted an ID, or nil.
func (k *Keyring) owner(playerID string) *apikey.Key {
	if playerID == "" {
		return nil
	}
	key, _ := k.owners.Get(maphash.String(k.seed, playerID))
	return key
}

func (k *Keyring) setOwner(playerID string, key *apikey.Key) {
	if playerID != "" {
		k.owners.Add(maphash.String(k.seed, playerID), key)
	}
}
