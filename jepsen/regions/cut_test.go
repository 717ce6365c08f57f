package regions

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// connect returns both ends of a connection through a new link.
func connect(t *testing.T) (link *Link, near, far net.Conn) {
	t.Helper()
	target, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer target.Close()
	link, err = NewLink(target.Addr().String(), 0)
	must(t, err)
	near, err = net.Dial("tcp", link.Addr())
	must(t, err)
	far, err = target.Accept()
	must(t, err)
	t.Cleanup(func() { _ = errors.Join(near.Close(), far.Close(), link.Close()) })
	return link, near, far
}

func receive(conn net.Conn, within time.Duration) error {
	if err := conn.SetReadDeadline(time.Now().Add(within)); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

func send(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := conn.Write([]byte{1})
	must(t, err)
}

func TestRefuseHangsUp(t *testing.T) {
	link, near, far := connect(t)
	link.SetCut(Refuse)
	send(t, near)
	if err := receive(far, time.Minute); !errors.Is(err, io.EOF) {
		t.Errorf("the target read %v, want a hang-up", err)
	}
	if stopped := link.SetCut(Whole); stopped != 1 {
		t.Errorf("the cut stopped %d writes, want 1", stopped)
	}
}

func TestDropsDeliverAfterTheCut(t *testing.T) {
	for _, cut := range []Cut{Drop, DropReplies} {
		link, from, to := connect(t)
		link.SetCut(cut)
		if cut == DropReplies {
			send(t, from)
			must(t, receive(to, time.Minute))
			from, to = to, from
		}
		send(t, from)
		if err := receive(to, 50*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("cut %d: read %v, want silence", cut, err)
		}
		link.SetCut(Whole)
		must(t, receive(to, time.Minute))
	}
}
