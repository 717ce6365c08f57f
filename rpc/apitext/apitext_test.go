package apitext

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This also notices when the decoder changes its wording.
func TestADurationIsRespeltInSeconds(t *testing.T) {
	for request, want := range map[string]string{
		`{"ttl": "1h"}`:     `write "3600s"`,
		`{"ttl": "1500ms"}`: `write "1.5s"`,
		`{"ttl": "7d"}`:     `such as "3600s" for an hour`,
		`{"count": "1h"}`:   `"1h"`,
	} {
		err := protojson.Unmarshal([]byte(request), new(allotv1.AllocateRequest))
		if err == nil {
			t.Fatalf("%s was accepted", request)
		}
		if got := ExplainJSON(err.Error()); !strings.HasSuffix(got, want) {
			t.Errorf("%s: %q does not end in %s", request, got, want)
		}
	}
}
