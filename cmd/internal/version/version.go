// Package version says which release a program is.
package version

import (
	"runtime/debug"
	"strings"
)

// stamped is set by the linker in "make build" and "make dist".
var stamped string

// String returns the stamped version. Failing that, it is the module's, which "go install"
// records and "go run" does not.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
