package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/report"
)

// statusClientClosed is nginx's status for a client that hung up; RiftRelay uses it too.
const statusClientClosed = 499

// optionsAsSettings rewords the library's advice, which names Go options, for the relay's users.
var optionsAsSettings = strings.NewReplacer("WithGameKey", gameKeyPrefix+"<GAME>", "WithKey", "RIOT_TOKEN",
	"WithAttemptTimeout in place of the timeout", "none")

// explain answers a request that got no reply from Riot. Every case must write a
// status, or net/http would send a 200.
func explain(w http.ResponseWriter, req *http.Request, err error, logger *slog.Logger) {
	var refused *report.RefusedError
	switch {
	case errors.Is(context.Cause(req.Context()), errShuttingDown):
		w.Header().Set("Retry-After", "1")
		writeError(w, http.StatusServiceUnavailable, errShuttingDown.Error())
	case errors.Is(req.Context().Err(), context.Canceled): // a client that closed only its writing half still reads this
		writeError(w, statusClientClosed, "the client closed its side of the connection before the reply")
	case errors.As(err, &refused):
		w.Header().Set("Retry-After", strconv.Itoa(max(wholeSeconds(refused.Wait), 1)))
		writeError(w, http.StatusTooManyRequests, optionsAsSettings.Replace(err.Error()))
	case errors.Is(err, report.ErrBadRequest):
		writeError(w, http.StatusBadRequest, optionsAsSettings.Replace(err.Error()))
	case req.Context().Err() != nil: // the client chose this deadline, so it is no news for the log
		writeError(w, http.StatusGatewayTimeout, call.TimeoutHeader+" passed before Riot answered")
	case timedOut(err):
		logger.Warn("no reply from upstream", "error", err)
		writeError(w, http.StatusGatewayTimeout, "Riot did not answer in time")
	default:
		logger.Warn("no reply from upstream", "error", err)
		writeError(w, http.StatusBadGateway, "Riot could not be reached")
	}
}

// writeError uses the shape of Riot's own errors, which clients already parse.
func writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	quoted, _ := json.Marshal(message) // a string always encodes
	_, _ = fmt.Fprintf(w, `{"status":{"message":%s,"status_code":%d}}`+"\n", quoted, status)
}
