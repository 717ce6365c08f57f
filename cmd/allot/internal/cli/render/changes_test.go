package render

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestChangesAreShownFieldByField(t *testing.T) {
	for name, c := range map[string]struct{ changes, want string }{
		"an update shows what differs": {
			changes: `{"revision": 7, "time": "2026-03-01T14:30:00Z", "subject": "ann", "source": "192.0.2.9", "requestId": "r1",
				"undoes": 5, "comment": "ticket 12", "action": "updated", "kind": "subnet", "name": "web", "tenant": "red", "space": "lab",
				"before": {"subnet": {"name": "web", "revision": 1, "draining": true, "labels": {"a": "1", "b": "2"}}},
				"after": {"subnet": {"name": "web", "revision": 7, "labels": {"a": "1", "b": "x y"}, "options": {"mtu": 9000}}}}`,
			want: `
Revision 7 at 2026-03-01T14:30:00Z by ann from 192.0.2.9, request r1, undoing revision 5
Comment: ticket 12
  updated subnet web@lab of tenant red
    draining: yes -> -
    labels.b: 2 -> "x y"
    options.mtu: - -> 9000`,
		},
		"a write has one heading": {
			changes: `{"revision": 2, "time": "2026-03-01T14:30:00Z", "action": "expired", "kind": "allocation", "name": "10.0.0.2",
				"before": {"allocation": {"address": "10.0.0.2", "owner": "vm", "cidr": "10.0.0.0/24"}, "ttl": "60s"}},
				{"revision": 2, "time": "2026-03-01T14:30:00Z", "action": "expired", "kind": "claim", "name": "vm", "before": {}},
				{"revision": 1, "time": "2026-03-01T14:30:00Z", "action": "created", "kind": "member", "name": "n2",
				"after": {"member": {"name": "n2", "replica": true}}}`,
			want: `
Revision 2 at 2026-03-01T14:30:00Z
  expired allocation 10.0.0.2
    - owner: vm
    - ttl: 1m
  expired claim vm

After revision 1 at 2026-03-01T14:30:00Z
  created member n2
    + replica: yes`,
		},
		"a hidden difference, in a dry run": {
			changes: `{"action": "updated", "kind": "driver", "name": "far",
				"before": {"driver": {}}, "after": {"driver": {"revision": 3}}}`,
			want: `
  updated driver far
    (only what the log does not show, such as a secret)`,
		},
		"users' text stays text": {
			changes: `{"revision": 1, "time": "2026-03-01T14:30:00Z", "subject": "x from y", "requestId": "\u202e",
				"comment": "a\nRevision 2", "action": "created", "kind": "claim", "name": "\u001b[2J",
				"after": {"claim": {"description": "\u009b0m", "labels": {"k\r": "-"}}}}`,
			want: `
Revision 1 at 2026-03-01T14:30:00Z by "x from y", request "\u202e"
Comment: "a\nRevision 2"
  created claim "\x1b[2J"
    + description: "\u009b0m"
    + labels."k\r": "-"`,
		},
	} {
		page, got := new(allotv1.ListChangesResponse), new(strings.Builder)
		if err := protojson.Unmarshal([]byte(`{"changes": [`+c.changes+`]}`), page); err != nil {
			t.Fatal(name, err)
		}
		if err := Changes(page.GetChanges()).Write(got, got); err != nil || got.String() != c.want[1:]+"\n" {
			t.Errorf("%s: got %v and\n%s", name, err, got)
		}
	}
}
