// Package regions simulates distance and cuts between real nodes on loopback. It needs no privileges
// and no special build: each node advertises a delaying link in place of its own port.
package regions
