// Package admin has the operator's commands: the cluster and its members, backups, tenants, tokens, drivers and the load test.
package admin

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
)

// Commands returns the package's top-level commands.
func Commands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{
		clusterCommands(s), snapshotCommands(s), tenantCommands(s), tokenCommands(s), whoamiCommand(s), driverCommands(s), benchCommand(s),
	}
}
