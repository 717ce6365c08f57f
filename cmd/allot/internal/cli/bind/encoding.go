package bind

import (
	"errors"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/allot-ipam/allot/rpc/textfile"
)

// Encoding declares --encoding, for a command that reads a user's data files. The names are looked up
// here, so that the code pages' tables stay out of the Go client.
func Encoding(cmd *cobra.Command, encoding *textfile.Encoding) {
	const usage = "the `name` of the encoding of input that has no byte-order mark, such as windows-1252 (default: UTF-8)"
	cmd.Flags().Func("encoding", usage, func(name string) error {
		codec, err := ianaindex.IANA.Encoding(name)
		if codec == nil {
			codec, err = htmlindex.Get(name)
		}
		if err != nil {
			return errors.New("name an encoding such as windows-1252, iso-8859-2, cp850, shift_jis or utf-16le")
		}
		*encoding = textfile.Encoding{Name: name, Codec: codec}
		return nil
	})
	RefuseVariables(cmd, "encoding")
}
