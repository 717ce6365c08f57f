// Package e2e runs the allot-cni program against real allot nodes: by itself, and with
// the build tag "integration" beneath the bridge and ptp plugins.
package e2e
