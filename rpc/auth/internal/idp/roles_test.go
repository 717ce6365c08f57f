package idp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/fsm/record"
)

func TestScopesOfRoles(t *testing.T) {
	roles, err := ParseRoles([]string{
		"cn=a=allocator --network a --owner-prefix=x=", "b=allocator --owner-prefix x= --network=b", "c=allocator --subnet 10.0.0.0/24",
		"all=allocator", "view=reader", "lead=tenant-admin --space lab",
	}, record.ClusterAdmin)
	if err != nil {
		t.Fatal(err)
	}
	for values, want := range map[string]string{
		"cn=a view":    "allocator &{[default] [] [a] [] [x=] 0 }",
		"cn=a b":       "allocator &{[default] [] [a b] [] [x=] 0 }",
		"c":            "allocator &{[default] [10.0.0.0/24] [] [] [] 0 }",
		"b c":          "refused",
		"all b c":      "allocator <nil>",
		"all b c lead": "tenant admin &{[lab] [] [] [] [] 0 }",
		"other":        "none <nil>",
	} {
		role, limits, err := roles.Highest(strings.Fields(values))
		got := fmt.Sprint(role, " ", limits)
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", values, got, want)
		}
	}
}

func TestAMistakeInAScopeIsRefused(t *testing.T) {
	for _, text := range []string{
		"cluster-admin --space a", "reader --space", "reader --space=", "reader --spaces a", "reader --space a b", "reader --block a/b",
		"reader --owner-prefix --space=a", "reader --subnet 10.0.0.1/24", "reader -space a", "reader --",
	} {
		if _, err := ParseRoles([]string{"group=" + text}, record.ClusterAdmin); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
