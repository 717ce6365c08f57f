package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARenumberingOutlastsAnExportInEitherFormat(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	as := func(tenant, line string) string {
		return f.allot(f.Nodes()[0].URL, append(strings.Fields(line), "--tenant", tenant)...)
	}
	for _, tenant := range []string{"source", "csv"} { // A sheet of addresses has no subnets.
		as(tenant, "subnet create old --cidr 10.1.0.0/24")
		as(tenant, "subnet create new --cidr 10.0.0.0/24")
	}
	as("source", "ip alloc old --owner vm")
	as("source", "ip renumber --owner vm --to new")
	for format, export := range map[string]string{"jsonl": "export", "csv": "export --sheet addresses"} {
		path := filepath.Join(t.TempDir(), "all."+format)
		f.must(os.WriteFile(path, []byte(as("source", export)), 0o600))
		as(format, "import "+path)
		f.wantText(as(format, "import "+path), "Nothing to change")
		f.wantText(as(format, "ip renumber --owner vm --finish -o json"), `"from": "10.1.0.2"`, `"to": "10.0.0.2"`)
	}
}
