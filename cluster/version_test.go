package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/hashicorp/memberlist"
)

func loggingNode() (*Node, *bytes.Buffer) {
	var log bytes.Buffer
	n := newNode(Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}.withDefaults(), nil)
	n.identity.Store(&peer{ID: "b"})
	return n, &log
}

func TestGossipRefusesNewerMetadataAndSaysSoOnce(t *testing.T) {
	n, log := loggingNode()
	own := n.gossip.NodeMeta(memberlist.MetaMaxSize)
	if p, err := decodeMeta(&memberlist.Node{Meta: own}); err != nil || p != n.self() || !bytes.HasPrefix(own, []byte(`{"v":1,`)) {
		t.Fatalf("%s was read as %+v, %v", own, p, err)
	}
	if err := n.gossip.NotifyAlive(&memberlist.Node{Meta: []byte(`{"v":1,"id":"a","added":true}`)}); err != nil {
		t.Errorf("an added field gave %v", err)
	}
	newer := &memberlist.Node{Meta: []byte(`{"v":2,"id":["another shape"]}`)}
	for _, err := range []error{n.gossip.NotifyAlive(newer), n.gossip.NotifyMerge([]*memberlist.Node{newer})} {
		if !errors.Is(err, versionError(2)) {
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
	envelope := []byte{formatVersion + 1, byte(kindHello)}
	envelope = binary.BigEndian.AppendUint32(envelope, checksum(envelope))
	if _, err := near.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(envelope))), envelope...)); err != nil {
		t.Fatal(err)
	}
	var w welcome
	if err := readJSON(near, kindWelcome, maxHandshakeBytes, &w); err != nil || !strings.Contains(w.Refusal, "only format version 1") {
		t.Errorf("got %+v, %v", w, err)
	}
	if <-closed; !strings.Contains(log.String(), "upgrade this node") {
		t.Errorf("logged %q", log)
	}
}

func FuzzGossipMeta(f *testing.F) {
	f.Add([]byte(`{"v":1,"id":"a","run":2}`))
	f.Fuzz(func(t *testing.T, meta []byte) {
		p, err := decodeMeta(&memberlist.Node{Meta: meta})
		if err != nil {
			return
		}
		meta, _ = encodeMeta(p)
		if again, err := decodeMeta(&memberlist.Node{Meta: meta}); err != nil || again != p {
			t.Errorf("%+v became %+v, %v", p, again, err)
		}
	})
}
