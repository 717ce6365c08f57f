package cli

import (
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) driverNames() cobra.CompletionFunc {
	return names(a, (*client.Client).ListDrivers, (*allotv1.ListDriversResponse).GetDrivers)
}

func completeFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func (a *app) driverCommands() *cobra.Command {
	driver := resource{
		noun: "driver", names: a.driverNames(), omit: []string{"has-token"}, adapt: adaptDriverField,
		complete: completions{"driver-token-file": completeFiles, "driver-ca-file": completeFiles},
		help: map[string]string{
			"urls":              "where its DriverService is, each a URL or host:port, tried in turn",
			"driver-token-file": "the file with the token to send to the driver",
			"driver-ca-file":    "the PEM file of the authorities that vouch for the driver (default: the system's); makes host:port mean https",
			"driver-timeout":    "how long a request waits for the driver, from 100ms to 20s (default 4s)",
			"insecure":          "allow plain http to another machine",
			"client":            "what this cluster calls itself there, for good (default: the cluster's id and the driver's name)",
			"remote-tenant":     "the tenant to name in each call to it",
			"remote-space":      "the space to name in each call to it",
		},
	}
	create := rpc(a, (*client.Client).CreateDriver, driver.create("create NAME URLS",
		"  allot driver create global https://g1:7420,https://g2:7420 --client ams --driver-ca-file global.pem --driver-token-file ams.token"),
		func(r *allotv1.CreateDriverResponse) table {
			return describeDriver(r.GetDriver(), nil).noting(!r.GetCreated(), repeatedCreate)
		})
	refuseVariables(create, "insecure") // ALLOT_INSECURE is meant for "serve".

	return group("driver", "Manage outside IPAMs that decide for blocks and subnets",
		create,
		rpc(a, (*client.Client).GetDriver, driver.get(),
			func(r *allotv1.GetDriverResponse) table { return describeDriver(r.GetDriver(), r.GetUsage()) }),
		rpc(a, (*client.Client).ListDrivers, driver.list("List drivers", nil), func(r *allotv1.ListDriversResponse) table {
			return columns("NAME URLS CLIENT LABELS", r.GetDrivers(), func(d *allotv1.Driver) []any {
				return []any{d.GetName(), d.GetUrls(), d.GetClient(), d.GetLabels()}
			})
		}),
		rpc(a, (*client.Client).UpdateDriver,
			driver.update("  allot driver update global --driver-token-file new.token", "client", "remote-tenant", "remote-space"),
			func(r *allotv1.UpdateDriverResponse) table { return describeDriver(r.GetDriver(), nil) }),
		rpc(a, (*client.Client).DeleteDriver, driver.delete(" that no block or subnet names, and give up its unconfirmed releases"),
			func(r *allotv1.DeleteDriverResponse) table { return driver.deleted(r.GetDriver()) }),
		a.syncCommand(), a.checkCommand(driver),
	)
}

// adaptDriverField keeps the token off the command line, and all three apart from the global
// flags, which concern the call to the cluster.
func adaptDriverField(f *field) {
	fromFile := func(read func(string) (string, error)) {
		f.name, f.kind = "driver-"+f.name+"-file", "file"
		f.parse = func(path string) (protoreflect.Value, error) {
			text, err := read(path)
			return protoreflect.ValueOfString(text), err
		}
	}
	switch f.name {
	case "token":
		fromFile(client.ReadToken)
	case "ca":
		fromFile(readCertificates)
	case "timeout":
		f.name = "driver-timeout"
	}
}

func describeDriver(d *allotv1.Driver, usage *allotv1.DriverUsage) table {
	var counts []property
	if usage != nil {
		counts = []property{{"Held", usage.GetHeld()}, {"Pending", usage.GetPending()}, {"Releasing", usage.GetReleasing()}, {"Refused", usage.GetRefused()}}
	}
	return describe(d, []property{
		{"URLs", d.GetUrls()},
		{"Client", d.GetClient()},
		{"Remote tenant", d.GetRemoteTenant()},
		{"Remote space", d.GetRemoteSpace()},
		{"Token", d.GetHasToken()},
		{"Own CA", ifSet(d.GetCa() != "")},
		{"Insecure", ifSet(d.GetInsecure())},
		{"Timeout", d.GetTimeout()},
	}, counts...)
}
