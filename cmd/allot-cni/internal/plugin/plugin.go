// Package plugin answers one CNI command from the cluster, and keeps nothing on the machine.
//
// Each attachment (network, container id, interface) is an owner of its own, since
// Reconcile tells live from dead by owner alone. Labels name the CNI network
// and the node, and so bound what GC may release.
package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/containernetworking/cni/pkg/ns"
	"github.com/containernetworking/cni/pkg/types"
	"github.com/containernetworking/cni/pkg/utils"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/allot-ipam/allot/rpc/client"
)

// process is what the plugin uses of its own.
type process struct {
	args           []string
	getenv         func(string) string
	stdin          io.Reader
	stdout, stderr io.Writer
}

// call is one run of a command that needs the cluster.
type call struct {
	*config
	*process
	api *client.Client
}

// Run carries out the command in the environment and on standard input, and returns
// the exit status.
func Run(release string) int {
	p := &process{args: os.Args[1:], getenv: os.Getenv, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	return p.run(release)
}

func (p *process) run(release string) int {
	// A runtime gives no arguments, and always a command.
	if len(p.args) > 0 || p.getenv(envCommand) == "" {
		return p.printHelp(release)
	}
	return p.serveRuntime()
}

func (p *process) execute(serve func(*call, context.Context) error, input []byte) error {
	conf, err := parseConfig(input, os.Hostname)
	if err != nil {
		return err
	}
	api, err := conf.connect()
	if err != nil {
		return invalid("%v", err)
	}
	defer api.Close()
	if conf.IPAM.Node == "" {
		conf.node.id = nodeID(os.DirFS("/"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), conf.timeout)
	defer cancel()
	return serve(&call{config: conf, process: p, api: api}, ctx)
}

// This is section 2 of the specification. The library's package skel departs from it: it
// insists on CNI_PATH, answers VERSION and errors without the caller's version, does not
// name a malformed variable, and refuses an ADD only after its result is printed.

const (
	envCommand   = "CNI_COMMAND"
	envContainer = "CNI_CONTAINERID"
	envInterface = "CNI_IFNAME"
	envNamespace = "CNI_NETNS"
	envArgs      = "CNI_ARGS"
	// envOverride is the library's way to allow the plugin's own namespace.
	envOverride = "CNI_NETNS_OVERRIDE"
)

// versions are the specification's that the plugin speaks, the oldest first.
var versions = []string{"0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"}

type command struct {
	serve func(*call, context.Context) error
	// since is the first of versions that has it.
	since string
	needs []string
}

var commands = map[string]command{
	"ADD":    {serve: (*call).add, since: "0.3.0", needs: []string{envContainer, envInterface, envNamespace}},
	"DEL":    {serve: (*call).del, since: "0.3.0", needs: []string{envContainer, envInterface}},
	"CHECK":  {serve: (*call).check, since: "0.4.0", needs: []string{envContainer, envInterface, envNamespace}},
	"GC":     {serve: (*call).gc, since: "1.1.0"},
	"STATUS": {serve: (*call).status, since: "1.1.0"},
}

// serveRuntime returns the exit status.
func (p *process) serveRuntime() int {
	cniVersion, err := p.dispatch()
	if err == nil {
		return 0
	}
	// The specification wants cniVersion in an error, and the library's type lacks it.
	if printErr := json.NewEncoder(p.stdout).Encode(struct {
		CNIVersion string `json:"cniVersion"`
		*types.Error
	}{cmp.Or(cniVersion, version.Current()), toCNIError(err)}); printErr != nil {
		fmt.Fprintf(p.stderr, "allot-cni: %v; print that: %v\n", err, printErr)
	}
	return 1
}

// dispatch returns the caller's version even if it fails, unless that is unknown.
func (p *process) dispatch() (cniVersion string, _ error) {
	input, err := io.ReadAll(p.stdin)
	if err != nil {
		return "", types.NewError(types.ErrIOFailure, "cannot read the network configuration", err.Error())
	}
	var head struct{ CNIVersion, Name string }
	undecodable := json.Unmarshal(input, &head)
	name := p.getenv(envCommand)
	command, known := commands[name]
	switch cniVersion = head.CNIVersion; {
	case name == "VERSION": // Old runtimes send it no input.
		reply := map[string]any{"cniVersion": cmp.Or(cniVersion, version.Current()), "supportedVersions": versions}
		return cniVersion, json.NewEncoder(p.stdout).Encode(reply)
	case !known:
		return cniVersion, invalidVariable(envCommand, fmt.Sprintf("%q is unknown", name))
	case undecodable != nil:
		return cniVersion, cannotDecode(undecodable)
	}
	if supported := versions[slices.Index(versions, command.since):]; !slices.Contains(supported, cniVersion) {
		return cniVersion, types.NewError(types.ErrIncompatibleCNIVersion, "incompatible CNI versions",
			fmt.Sprintf("cniVersion is %q, and %s needs one of %s", cniVersion, name, strings.Join(supported, ", ")))
	}
	if err := p.checkVariables(command.needs); err != nil {
		return cniVersion, err
	}
	if refusal := utils.ValidateNetworkName(head.Name); refusal != nil {
		return cniVersion, refusal
	}
	return cniVersion, p.execute(command.serve, input)
}

func (p *process) checkVariables(needed []string) error {
	validators := map[string]func(string) *types.Error{envContainer: utils.ValidateContainerID, envInterface: utils.ValidateInterfaceName}
	var names, faults []string
	for _, name := range needed {
		if value, validate := p.getenv(name), validators[name]; value == "" {
			names, faults = append(names, name), append(faults, name+" is not set")
		} else if validate != nil && validate(value) != nil {
			names, faults = append(names, name), append(faults, validate(value).Error())
		}
	}
	if len(names) == 0 {
		return nil
	}
	return invalidVariable(strings.Join(names, ", "), strings.Join(faults, "; "))
}

// checkNamespace refuses to take the node itself for a container, as the reference plugins do.
func (p *process) checkNamespace() error {
	if override := p.getenv(envOverride); override == "1" || strings.EqualFold(override, "true") {
		return nil
	}
	switch own, failure := ns.CheckNetNS(p.getenv(envNamespace)); {
	case failure != nil:
		return failure
	case own:
		return types.NewError(types.ErrInvalidNetNS, "invalid "+envNamespace, "it is the plugin's own network namespace")
	}
	return nil
}
