// Package plugin answers one CNI command from the cluster, and keeps nothing on the machine.
//
// Each attachment (network, container id, interface) is an owner of its own, since
// Reconcile tells live from dead by owner alone. Labels name the CNI network
// and the node, and so bound what GC may release.
package plugin

import (
	"context"
	"io"
	"os"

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
