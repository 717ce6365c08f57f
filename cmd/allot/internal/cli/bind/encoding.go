package bind

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/textfile"
)

// Encoding declares --encoding, for a command that reads a user's data files.
func Encoding(cmd *cobra.Command, encoding *textfile.Encoding) {
	cmd.Flags().Var(encoding, "encoding", "the encoding of input that has no byte-order mark, such as windows-1252 (default: UTF-8)")
	RefuseVariables(cmd, "encoding")
}
