package gossip

import (
	"testing"

	"github.com/hashicorp/memberlist"
)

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
