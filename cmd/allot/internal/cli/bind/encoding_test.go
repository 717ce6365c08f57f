package bind

import (
	"cmp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/textfile"
)

func TestEncodingNames(t *testing.T) {
	// Each name has what it makes of two bytes, or nothing if it is unknown.
	for name, want := range map[string]string{
		"Windows-1250": "čč", "cp1252": "èè", "cp850": "ÞÞ", "cp437": "ΦΦ", "macintosh": "ËË", "utf-16le": "\ue8e8",
		"": "", "ansi": "", "utf-7": "",
	} {
		var encoding textfile.Encoding
		cmd, got := new(cobra.Command), ""
		if Encoding(cmd, &encoding); cmd.Flags().Set("encoding", name) == nil {
			got, _ = textfile.Read(strings.NewReader("\xe8\xe8"), &encoding)
			got = cmp.Or(got, "an error")
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", name, got, want)
		}
	}
}
