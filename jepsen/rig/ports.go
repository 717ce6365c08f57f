package rig

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
)

// A node must find its ports free each time that it restarts, so they cannot
// come from the kernel's ephemeral range (32768 and up), where any outgoing
// connection may take them. They come in blocks from below it. Whoever listens
// on a block's first port owns the block: that lock works between processes,
// and ends with its owner.
const (
	firstPort     = 20000
	portsPerBlock = 4
	blocks        = 2500
)

// reservePorts returns the first port of a block. The three after it are a node's, and no
// other rig takes them until the lock is closed.
func reservePorts() (base int, lock io.Closer, err error) {
	offset := rand.N(blocks)
	for i := range blocks {
		base = firstPort + (offset+i)%blocks*portsPerBlock
		if lock, err = reserveBlock(base); err == nil {
			return base, lock, nil
		}
	}
	return 0, nil, fmt.Errorf("no loopback ports are free from %d to %d: %w", firstPort, firstPort+blocks*portsPerBlock-1, err)
}

func reserveBlock(base int) (io.Closer, error) {
	lock, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", base))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(probePort(base+1), probePort(base+2), probePort(base+3)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// probePort fails if another program listens on port. No child may be forked
// meanwhile, since its copy of the socket would keep the port busy.
func probePort(port int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return errors.Join(
		syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}),
		syscall.Close(socket),
	)
}
