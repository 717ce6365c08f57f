//go:build !linux

package native

import (
	"errors"
	"net"
)

var errPlatform = errors.New("the native server needs Linux")

func listen4(*net.Interface) (socket, error) { return nil, errPlatform }
func listen6(*net.Interface) (socket, error) { return nil, errPlatform }
