package admin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestASilentMemberDoesNotHideADifference(t *testing.T) {
	for second, want := range map[string]string{"a": "no hash came from n3", "b": "records differ"} {
		err := inconsistency(&allotv1.VerifyResponse{Members: []*allotv1.MemberHash{
			{Name: "n1", Hash: "a"}, {Name: "n2", Hash: second}, {Name: "n3", Problem: "down"},
		}})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with hashes a and %s: got %v, want %q", second, err, want)
		}
	}
}
