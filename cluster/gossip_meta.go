package cluster

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/memberlist"
)

// metaVersion opens a node's gossip metadata, a JSON object. Fields may be added without
// a new version, as unknown ones are ignored.
type metaVersion struct {
	V int `json:"v"`
}

func encodeMeta(p peer) ([]byte, error) {
	return json.Marshal(struct {
		metaVersion
		peer
	}{metaVersion{V: formatVersion}, p})
}

func decodeMeta(node *memberlist.Node) (p peer, err error) {
	var version metaVersion
	if err := json.Unmarshal(node.Meta, &version); err != nil {
		return p, err
	}
	if version.V > formatVersion {
		return p, versionError(version.V)
	}
	if err = json.Unmarshal(node.Meta, &p); err == nil && p.ID == "" {
		err = errMalformed
	}
	return p, err
}

// checkAdvertisable keeps memberlist from panicking over long metadata. It
// leaves room for the ids and the run count, which are not known yet.
func checkAdvertisable(p peer) error {
	p.ID, p.ClusterID, p.Run = strings.Repeat("x", 36), newClusterID(), 1<<32
	meta, err := encodeMeta(p)
	if excess := len(meta) - memberlist.MetaMaxSize; excess > 0 {
		return fmt.Errorf("the node's name, region, version and addresses are too long to advertise: shorten them by %d bytes", excess)
	}
	return err
}
