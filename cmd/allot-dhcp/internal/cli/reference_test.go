package cli

import (
	"testing"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dnsmasq"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/native"
	"github.com/allot-ipam/allot/cmd/internal/reference"
)

func TestReferenceOfCommandsIsCurrent(t *testing.T) {
	reference.Check(t, "../../../../docs/reference/allot-dhcp.md", reference.Commands{
		Root: new(app).root("", []backend.Command{native.Command, dnsmasq.Command}),
		Preface: "[DHCP](../dhcp.md) and [dnsmasq](../dnsmasq.md) explain the back ends. Every flag is also a variable: `--ca-file` is\n" +
			"`ALLOT_CA_FILE`. A flag wins over its variable.",
	}.Page())
}
