package riottest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/riotlimit/riotlimit/internal/route"
)

const (
	puuidPrefix = "fake-"
	puuidLength = 78
	jsonType    = "application/json;charset=utf-8"
)

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// keyMark begins each PUUID that a key issues. Every key is its own application
// here, so it cannot read the PUUIDs of another.
func keyMark(key string) string { return puuidPrefix + digest(key)[:9] }

func puuid(key, player string) string { return keyMark(key) + digest(player) }

// serveMadeUp answers enough of the API for a crawl.
func serveMadeUp(w http.ResponseWriter, req *http.Request) {
	key, r := keyOf(req), route.Find(req.Method, req.URL)
	ours := len(r.PlayerID) == puuidLength && strings.HasPrefix(r.PlayerID, puuidPrefix)
	if ours && !strings.HasPrefix(r.PlayerID, keyMark(key)) {
		writeError(w, http.StatusBadRequest, "Bad Request - Exception decrypting "+r.PlayerID)
		return
	}
	w.Header().Set("Content-Type", jsonType)
	out := json.NewEncoder(w)
	before, last := path.Split(req.URL.Path)
	switch r.Operation {
	case "account-v1.getByRiotId":
		name := path.Base(before)
		_ = out.Encode(map[string]string{"puuid": puuid(key, name+"#"+last), "gameName": name, "tagLine": last})
	case "account-v1.getByPuuid":
		_ = out.Encode(map[string]string{"puuid": r.PlayerID, "gameName": "Player " + digest(r.PlayerID)[:4], "tagLine": "FAKE"})
	case "summoner-v4.getByPUUID":
		_, _ = fmt.Fprintf(w, `{"puuid":%q,"summonerLevel":30}`, r.PlayerID)
	case "match-v5.getMatchIdsByPUUID", "tft-match-v1.getMatchIdsByPUUID":
		_ = out.Encode(matchIDs(r.PlayerID, req))
	case "match-v5.getMatch", "tft-match-v1.getMatch":
		var m struct {
			Metadata struct {
				MatchID      string   `json:"matchId"`
				Participants []string `json:"participants"`
			} `json:"metadata"`
			Info struct{} `json:"info"`
		}
		m.Metadata.MatchID = last
		for seat := range 10 {
			m.Metadata.Participants = append(m.Metadata.Participants, puuid(key, last+strconv.Itoa(seat)))
		}
		_ = out.Encode(m)
	default:
		_ = out.Encode(struct{}{})
	}
}

func matchIDs(playerID string, req *http.Request) []string {
	count, err := strconv.Atoi(req.URL.Query().Get("count"))
	if err != nil {
		count = 20
	}
	start, _ := strconv.Atoi(req.URL.Query().Get("start"))
	ids := make([]string, min(max(count, 0), 100))
	for i := range ids {
		ids[i] = fmt.Sprintf("EUW1_%d", crc32.ChecksumIEEE(fmt.Append(nil, playerID, start+i)))
	}
	return ids
}

func writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	quoted, _ := json.Marshal(message) // a string always encodes
	_, _ = fmt.Fprintf(w, `{"status":{"message":%s,"status_code":%d}}`, quoted, status)
}
