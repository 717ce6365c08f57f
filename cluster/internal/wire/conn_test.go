package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
)

func TestAConnectionIsCutWhenItsContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	near, far := net.Pipe()
	Client(ctx, near, nil)
	cancel()
	if _, err := far.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
