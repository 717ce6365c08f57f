package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/hashicorp/memberlist"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/wire"
)

func loggingNode() (*Node, *bytes.Buffer) {
	var log bytes.Buffer
	n := newNode(Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}.withDefaults(), nil)
	n.identity.Store(&gossip.Peer{ID: "b"})
	return n, &log
}

func TestGossipRefusesNewerMetadataAndSaysSoOnce(t *testing.T) {
	n, log := loggingNode()
	own := n.gossip.NodeMeta(memberlist.MetaMaxSize)
	other, _ := loggingNode()
	other.identity.Store(&gossip.Peer{ID: "c"})
	other.gossip.NotifyJoin(&memberlist.Node{Meta: own})
	if got, _ := other.directory.Lookup("b"); got.Peer != n.self() || !bytes.HasPrefix(own, []byte(`{"v":1,`)) {
		t.Fatalf("%s was read as %+v", own, got)
	}
	if err := n.gossip.NotifyAlive(&memberlist.Node{Meta: []byte(`{"v":1,"id":"a","added":true}`)}); err != nil {
		t.Errorf("an added field gave %v", err)
	}
	newer := &memberlist.Node{Meta: []byte(`{"v":2,"id":["another shape"]}`)}
	for _, err := range []error{n.gossip.NotifyAlive(newer), n.gossip.NotifyMerge([]*memberlist.Node{newer})} {
		if !errors.Is(err, wire.VersionError(2)) {
			t.Errorf("got %v", err)
		}
	}
	if strings.Count(log.String(), "upgrade this node") != 1 {
		t.Errorf("logged %q", log)
	}
}

func TestANewerHelloIsToldWhyItIsRefused(t *testing.T) {
	n, log := loggingNode()
	near, far := net.Pipe()
	closed := make(chan struct{})
	go func() {
		n.accept(far)
		close(closed)
	}()
	envelope := newerEnvelope(wire.KindHello)
	if _, err := near.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(envelope))), envelope...)); err != nil {
		t.Fatal(err)
	}
	var w helloReply
	err := wire.ReadJSON(near, wire.KindHelloReply, maxHandshakeBytes, &w)
	if err != nil || !strings.Contains(w.Refusal, "only format version 1") {
		t.Errorf("got %+v, %v", w, err)
	}
	if <-closed; !strings.Contains(log.String(), "upgrade this node") {
		t.Errorf("logged %q", log)
	}
}

// newerEnvelope is an intact, empty one of the next version.
func newerEnvelope(k wire.Kind) []byte {
	header := []byte{wire.Version + 1, byte(k)}
	return binary.BigEndian.AppendUint32(header, crc32.Checksum(header, crc32.MakeTable(crc32.Castagnoli)))
}
