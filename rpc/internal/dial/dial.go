// Package dial has what the API's client and the caller of drivers share: how a
// server is named, which connections may carry a token, and the pause between attempts.
package dial

import (
	"context"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Parse reads a URL, or a host:port, which it takes for https if secure is true.
func Parse(text string, secure bool) (*url.URL, bool) {
	bare := !strings.Contains(text, "://")
	if bare && secure {
		text = "https://" + text
	} else if bare {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, false
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, false
	}
	if strings.Contains(u.Hostname(), ":") && u.Host[0] != '[' {
		return nil, false // IPv6 without brackets
	}
	if bare || u.Port() != "" {
		if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
			return nil, false
		}
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(u.Path, "/")}, true
}

// Protected reports whether calls to u are encrypted, or stay on this machine.
func Protected(u *url.URL) bool {
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Hostname() == "localhost" || ip.IsLoopback()
}

// Ended is ctx.Err, but does not lag the deadline: a node that was told of the
// deadline may act on it before the context's own timer fires.
func Ended(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// Sleep reports whether the whole pause passed.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return Ended(ctx) == nil
	case <-ctx.Done():
		return false
	}
}
