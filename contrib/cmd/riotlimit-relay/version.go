package main

import "runtime/debug"

// version returns the version that the go command gave the module when it built the program.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "(unknown)"
	}
	return info.Main.Version
}
