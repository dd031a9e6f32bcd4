package main

import (
	"errors"
	"strconv"
	"strings"
)

const (
	budgetPrefix = "RATE_BUDGET_"
	// noBudget is RiftRelay's name for the traffic outside every budget.
	noBudget = "default"
)

// parseShare returns the share of the budget with the given lower-case name.
func parseShare(name, value string) (float64, error) {
	share, err := strconv.ParseFloat(value, 64)
	switch {
	case name == noBudget:
		return 0, errors.New(`"default" stands for no budget; choose another name`)
	case strings.Contains(name, ":"), err != nil && strings.HasSuffix(name, "_overrides"):
		return 0, errors.New("RiftRelay's shares for single routes are not supported; a budget has one share of every limit")
	case err != nil:
		return 0, errors.New("want one share of every limit, such as 0.3")
	}
	return share, nil
}
