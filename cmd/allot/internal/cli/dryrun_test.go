package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
)

// writesOf runs a command line against a server that answers with empty messages. It returns the calls that could change something.
func writesOf(t *testing.T, line []string) (writes []string) {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.Replace(r.URL.Path[1:], "/", ".", 1)))
		method, known := found.(protoreflect.MethodDescriptor)
		if !known || method.IsStreamingServer() {
			http.NotFound(w, r)
			return
		}
		request := dynamicpb.NewMessage(method.Input())
		if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, request) != nil {
			t.Errorf("%s: the request cannot be read", method.Name())
		}
		isSet := func(name protoreflect.Name) bool {
			f := method.Input().Fields().ByName(name)
			return f != nil && request.Has(f)
		}
		reads := method.Options().(*descriptorpb.MethodOptions).GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS ||
			method.Name() == "Verify" || method.Name() == "SyncDriver" && !isSet("repair")
		if !reads && !isSet("dry_run") {
			mu.Lock()
			defer mu.Unlock()
			writes = append(writes, string(method.Name()))
		}
		w.Header().Set("Content-Type", "application/proto")
	}))
	root := wholeTree()
	root.SetArgs(slices.Concat(line, []string{"--context=none", "--server=" + server.URL}))
	root.SetIn(strings.NewReader(`{"operations": [{"release": {"owner": "vm"}}]}`))
	_ = root.Execute() // An empty answer may well be an error.
	server.Close()
	return writes
}

func TestEveryCommandThatWritesHasADryRunThatDoesNot(t *testing.T) {
	// These change the members, bind the cluster to another or load it, and have no records to show.
	exempt := []string{
		"bench", "cluster init", "cluster remove", "cluster admit", "cluster demote", "cluster promote", "cluster transfer-leader",
		"region join",
	}
	lines := [][]string{{"ip", "batch", "--atomic"}, {"driver", "sync", "x", "--repair"}}
	for _, cmd := range runnable(wholeTree()) {
		if slices.Contains(session.GlobalsOf(cmd), "timeout") && !slices.Contains(exempt, strings.Join(pathOf(cmd), " ")) {
			lines = append(lines, sampleLine(t, cmd))
		}
	}
	writers := 0
	for _, line := range lines {
		writes := writesOf(t, line)
		if len(writes) == 0 {
			continue
		}
		writers++
		if cmd, _, _ := wholeTree().Find(line); cmd.Flags().Lookup("dry-run") == nil {
			t.Errorf("%q calls %s, and has no --dry-run", line, writes)
		} else if writes = writesOf(t, append(line, "--dry-run")); len(writes) > 0 {
			t.Errorf("%q calls %s, even with --dry-run", line, writes)
		}
	}
	if writers < len(lines)/2 {
		t.Errorf("only %d of %d commands were seen to write", writers, len(lines))
	}
}

func TestEveryUpdateOfLabelsCanAddAndRemoveSome(t *testing.T) {
	for _, cmd := range runnable(wholeTree()) {
		if flags := cmd.Flags(); (cmd.Name() == "update" || cmd.Name() == "put") && flags.Lookup("label") != nil &&
			(flags.Lookup("add-label") == nil || flags.Lookup("remove-label") == nil) {
			t.Errorf("%q lacks --add-label or --remove-label", cmd.CommandPath())
		}
	}
}
