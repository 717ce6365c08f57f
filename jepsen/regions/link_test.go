package regions

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

const roundTrip = 80 * time.Millisecond

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func link(tb testing.TB, target string) string {
	l, err := NewLink(target, roundTrip)
	must(tb, err)
	tb.Cleanup(func() { must(tb, l.Close()) })
	return l.Addr()
}

func TestLinkDelaysBothProtocols(t *testing.T) {
	streams, packets, err := listenBoth()
	must(t, err)
	defer streams.Close()
	defer packets.Close()
	address, deadline := link(t, streams.Addr().String()), time.Now().Add(time.Minute)
	dial := func(network string) net.Conn {
		conn, err := net.Dial(network, address)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(deadline))
		return conn
	}
	cross := func(what string, from io.Writer, to io.Reader, size int) {
		sent, got := make([]byte, size), make([]byte, size)
		_, _ = rand.Read(sent)
		start := time.Now()
		_, err := from.Write(sent)
		must(t, err)
		_, err = io.ReadFull(to, got)
		must(t, err)
		if took := time.Since(start); took < roundTrip/2 || !bytes.Equal(got, sent) {
			t.Errorf("%s took %s, and intact is %v", what, took, bytes.Equal(got, sent))
		}
	}

	near := dial("tcp")
	far, err := streams.Accept()
	must(t, err)
	must(t, far.SetDeadline(deadline))
	cross("a request", near, far, 1<<20)
	cross("a reply", far, near, 1)
	must(t, far.Close())
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("after a hang-up, read %v", err)
	}

	must(t, packets.SetDeadline(deadline))
	cross("a datagram", dial("udp"), packets.(io.Reader), 1000)
}
