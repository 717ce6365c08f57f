package cli

import (
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestEveryWritingCommandSendsItsComment(t *testing.T) {
	withoutID := []string{"import", "token create", "cluster remove", "cluster admit", "cluster demote", "cluster promote"}
	for _, cmd := range runnable(wholeTree()) {
		path := strings.Join(pathOf(cmd), " ")
		if cmd.Flags().Lookup("request-id") == nil && !slices.Contains(withoutID, path) || path == "log" {
			continue
		}
		r := new(recorder)
		server := httptest.NewServer(r)
		root := wholeTree()
		root.SetArgs(append(sampleLine(t, cmd), "--context=none", "--server="+server.URL, "--comment=typed-comment"))
		root.SetIn(strings.NewReader("{}"))
		err := root.Execute() // An empty answer may well be an error.
		if server.Close(); !strings.Contains(r.seen.String(), "typed-comment") {
			t.Errorf("%s did not send its comment, and ended with %v", path, err)
		}
	}
}
