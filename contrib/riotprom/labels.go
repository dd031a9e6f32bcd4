package riotprom

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Hosts, keys, paths and headers come from outside, so each label's values are bounded.
const (
	mostHosts = 64  // Riot has about 25
	mostKeys  = 128 // on each host
	other     = "other"
)

// hostLabels gives the first hosts their own label.
type hostLabels struct {
	mu    sync.Mutex // guards known
	known map[string]string
}

func (h *hostLabels) label(host string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if label, known := h.known[host]; known {
		return label
	}
	if len(h.known) == mostHosts {
		return other
	}
	if h.known == nil {
		h.known = map[string]string{}
	}
	host = strings.Clone(host) // it is part of a URL, which may hold a key
	h.known[host] = host
	return host
}

// operationLabel keeps Riot's names. An unlisted operation is named by a verb, a space and a path,
// or once a host has too many of them, "overflow".
func operationLabel(operation string) string {
	if strings.Contains(operation, " ") || operation == "overflow" {
		return other
	}
	return operation
}

func statusLabel(status int) string {
	switch {
	case status == 0:
		return "error"
	case http.StatusText(status) == "":
		return other
	}
	return strconv.Itoa(status)
}

var limitTypes = []string{"application", "user", "method", "service", "server", "none"}

func typeLabel(limitType string) string {
	if limitType = cmp.Or(limitType, "none"); slices.Contains(limitTypes, limitType) {
		return limitType
	}
	return other
}

// budgetLabel is for a name that the program defined, so there are few. Prometheus takes only UTF-8.
func budgetLabel(name string) string { return strings.ToValidUTF8(name, "?") }
