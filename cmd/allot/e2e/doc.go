// Package e2e tests the allot program as an operator meets it: real processes,
// signals, sockets and disks. It has only tests. Those that need third-party
// programs carry the build tag "integration".
package e2e
