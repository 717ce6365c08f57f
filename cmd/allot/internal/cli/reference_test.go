package cli

import (
	"testing"

	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
	"github.com/allot-ipam/allot/cmd/allot/internal/serve"
	"github.com/allot-ipam/allot/cmd/internal/reference"
)

const references = "../../../../docs/reference/"

func TestReferenceOfCommandsIsCurrent(t *testing.T) {
	root, _ := newRoot("", serve.Command(""), serve.DevCommand(""), credentials.Command())
	reference.Check(t, references+"cli.md", reference.Commands{
		Root: root,
		Preface: "[The command line](../cli.md) explains values, contexts and the exit status. " +
			"Every flag is also a variable, but for those\n" +
			"marked †: `--data-dir` is `ALLOT_DATA_DIR`. A command [refuses](../cli.md#common-flags) " +
			"global flags that mean nothing to it.",
		Elsewhere: map[string]string{"allot serve": "Its flags are in the [reference of settings](config.md)."},
	}.Page())
}

func TestReferenceOfSettingsIsCurrent(t *testing.T) {
	reference.Check(t, references+"config.md", "# Settings reference\n\n"+
		"These are the settings of `allot serve`. A flag wins over its variable, and the variable over the key in the file.\n"+
		"[Configuring a node](../config.md) explains the file. A setting with no default is empty, or off.\n\n"+
		reference.Settings(serve.Command(""), "config"))
}
