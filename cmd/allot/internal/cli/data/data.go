// Package data has the commands that move records in bulk between a cluster and files.
package data

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
)

// Commands returns the package's top-level commands.
func Commands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{importCommand(s), exportCommand(s)}
}
