// Package regions simulates distance between real nodes on loopback, and holds the
// benchmark of a cluster that spans regions. It needs no privileges and no special
// build: each node advertises a delaying link in place of its own port.
package regions
