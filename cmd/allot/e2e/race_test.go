//go:build race

package e2e

// Tests that run under the race detector run their nodes under it too.
var buildFlags = []string{"-race"}
