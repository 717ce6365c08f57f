// Package address has the commands that take, pin, give back and watch addresses.
package address

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
)

// Commands returns the package's top-level commands.
func Commands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{ipCommands(s), claimCommands(s), reservationCommands(s), watchCommand(s)}
}

// notApplied is a sentence to add to the note on a repeat, or "".
func notApplied(r interface{ GetNotApplied() []string }, wayOut string) string {
	if len(r.GetNotApplied()) == 0 {
		return ""
	}
	return fmt.Sprintf(" Not applied: %s; %s.", strings.Join(r.GetNotApplied(), ", "), wayOut)
}
