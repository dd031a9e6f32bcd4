// Package workload drives traffic through the default transport against
// riottest, in virtual time, and scores what the callers and the gateway saw.
//
// Run it with: go test ./internal/workload -v -seeds 3
package workload
