package admin

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

var driverHelp = bind.Help{
	"urls":              "where its DriverService is, each a URL or host:port, tried in turn",
	"driver-token-file": "the file with the token to send to the driver",
	"driver-ca-file":    "the PEM file of the authorities that vouch for the driver (default: the system's); makes host:port mean https",
}

func driverCommands(s *session.Session) *cobra.Command {
	return session.Group("driver", "Manage outside IPAMs that decide for blocks and subnets",
		session.Create(s, (*client.Client).CreateDriver, bind.Spec{
			Use: "create NAME URLS", Help: driverHelp, Adapt: adaptDriverField,
			Example: "  allot driver create global https://g1:7420,https://g2:7420 " +
				"--client ams --driver-ca-file global.pem --driver-token-file ams.token",
			NoVariable: []string{"insecure"}, // ALLOT_INSECURE is meant for "serve".
		}),
		session.Get(s, (*client.Client).GetDriver),
		session.List(s, (*client.Client).ListDrivers, "List drivers", func(r *allotv1.ListDriversResponse) render.Table {
			return render.Columns("NAME URLS CLIENT LABELS", r.GetDrivers(), func(d *allotv1.Driver) []any {
				return []any{d.GetName(), d.GetUrls(), d.GetClient(), d.GetLabels()}
			})
		}),
		session.Update(s, (*client.Client).UpdateDriver, bind.Spec{
			Example: "  allot driver update global --driver-token-file new.token",
			Help:    driverHelp, Adapt: adaptDriverField, Omit: []string{"client", "remote-tenant", "remote-space"},
		}),
		session.Delete(s, (*client.Client).DeleteDriver, " that no block or subnet names, and give up its unconfirmed releases"),
		syncCommand(s), checkCommand(s),
	)
}

// adaptDriverField keeps the token off the command line, and all three apart from the global
// flags, which concern the call to the cluster.
func adaptDriverField(f *bind.Field) {
	switch f.Name {
	case "token":
		f.Name = "driver-token-file"
		f.FromFile(client.ReadToken)
	case "ca":
		f.Name = "driver-ca-file"
		f.FromFile(session.ReadCertificates)
	case "timeout":
		f.Name = "driver-timeout"
	}
}
