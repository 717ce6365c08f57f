package raftfix

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestACallsDeadlineGrowsWithWhatItSends(t *testing.T) {
	const timeout = 5 * time.Second
	for size, want := range map[int]time.Duration{100: timeout, 10 * slowestLink: timeout + 10*time.Second, 1000 * slowestLink: maxCredit} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			defer func() { _ = far.Close() }()
			go func() { _, _ = io.Copy(io.Discard, far) }()
			conn, began := &callingConn{Conn: near}, time.Now()
			_ = conn.SetDeadline(began.Add(timeout))
			_, _ = conn.Write(make([]byte, size))
			if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) != want {
				t.Errorf("%d bytes: %v after %v, want %v", size, err, time.Since(began), want)
			}
		})
	}
}

func TestOnlyARequestThatStopsHalfwayTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() {
			_, _ = far.Write([]byte("ab"))
			_, _ = far.Read(make([]byte, 1))
			time.Sleep(time.Hour)
			_, _ = far.Write([]byte("c"))
		}()
		conn, began := &servingConn{Conn: near}, time.Now()
		read := func() error {
			_, err := conn.Read(make([]byte, 1))
			return err
		}
		err := errors.Join(read(), read())
		_, _ = conn.Write([]byte("!"))
		if err := errors.Join(err, read()); err != nil {
			t.Fatalf("an idle connection gave %v", err)
		}
		if err := read(); !errors.Is(err, os.ErrDeadlineExceeded) || read() == nil || time.Since(began) != time.Hour+maxStall {
			t.Errorf("%v after %v", err, time.Since(began))
		}
	})
}
