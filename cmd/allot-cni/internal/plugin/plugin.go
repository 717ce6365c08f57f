// Package plugin answers one CNI command from the cluster, and keeps nothing on the machine.
//
// Each attachment (network, container id, interface) is an owner of its own, since
// Reconcile tells the living from the dead by owner alone. Labels name the CNI network
// and the node, and so bound what GC may release.
package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/allot-ipam/allot/rpc/client"
)

// call is one run of the plugin.
type call struct {
	*config
	args *skel.CmdArgs
	api  *client.Client
}

// Run carries out the command in the environment and on standard input, and returns
// the exit status.
func Run(release string) int {
	var spoken string
	handle := func(command func(*call, context.Context) error) func(*skel.CmdArgs) error {
		return func(args *skel.CmdArgs) error {
			spoken, _ = new(version.ConfigDecoder).Decode(args.StdinData) // skel has checked it.
			return execute(command, args)
		}
	}
	failure := skel.PluginMainFuncsWithError(skel.CNIFuncs{
		Add:    handle((*call).add),
		Del:    handle((*call).del),
		Check:  handle((*call).check),
		GC:     handle((*call).collect),
		Status: handle((*call).status),
	}, version.PluginSupports("0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"), "allot-cni "+release)
	if failure == nil {
		return 0
	}
	// The specification wants cniVersion in an error, and the library's type lacks it.
	if err := json.NewEncoder(os.Stdout).Encode(struct {
		CNIVersion string `json:"cniVersion"`
		*types.Error
	}{cmp.Or(spoken, version.Current()), failure}); err != nil {
		fmt.Fprintf(os.Stderr, "allot-cni: %v; print that: %v\n", failure, err)
	}
	return 1
}

func execute(command func(*call, context.Context) error, args *skel.CmdArgs) error {
	conf, err := parseConfig(args.StdinData, os.Hostname)
	if err != nil {
		return err
	}
	api, err := conf.connect()
	if err != nil {
		return invalid("%v", err)
	}
	defer api.Close()
	ctx, cancel := context.WithTimeout(context.Background(), conf.timeout)
	defer cancel()
	if err := command(&call{config: conf, args: args, api: api}, ctx); err != nil {
		return translate(err)
	}
	return nil
}
