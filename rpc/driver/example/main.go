// Example is a small driver for allot: an IPAM that keeps its grants in one JSON file.
//
//	go run ./rpc/driver/example -state grants.json -range 10.0.0.0/8
//
// service.go has the protocol, and ledger.go the part that a real driver replaces with calls
// to its own IPAM. It has neither TLS nor authentication, so it listens only on loopback.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "example:", err)
		os.Exit(1)
	}
}

func run() error {
	var ranges []netip.Prefix
	port := flag.Int("port", 7430, "the port to listen on, or 0 for any")
	state := flag.String("state", "grants.json", "the `file` that keeps the grants; give each process its own")
	flag.Func("range", "a `CIDR` to grant from; repeat the flag for more", func(text string) error {
		p, err := netip.ParsePrefix(text)
		ranges = append(ranges, p.Masked())
		return err
	})
	if flag.Parse(); len(ranges) == 0 {
		return errors.New("give at least one -range")
	}
	grants, err := openLedger(*state)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle(allotv1connect.NewDriverServiceHandler(&service{ranges: ranges, ledger: grants}, connect.WithReadMaxBytes(1<<20)))
	fmt.Printf("serving http://%s\n", listener.Addr())
	return (&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}
