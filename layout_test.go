// The tests here keep the repository's shape: which top-level folders exist,
// and which way imports run between them and inside them.
package allot_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/allot-ipam/allot/"

// mayImport lists the top-level folders, each with the parts of the module that
// it may import besides itself. Tests are held to the same rule.
var mayImport = map[string][]string{
	"cmd":     {"jepsen", "rpc", "cluster", "fsm", "alloc"},
	"jepsen":  {"rpc/client", "rpc/allotv1"},
	"rpc":     {"cluster", "fsm", "alloc"},
	"cluster": {"fsm"},
	"fsm":     {"alloc"},
	"alloc":   {},
	"docs":    {},
}

// layers has the packages of a folder, top first, with "." for its own. Each may import only those of a
// later line, so the ones that share a line never import each other. Every package beneath must be listed.
var layers = map[string][]string{
	"fsm": {
		".", "command", "query", "internal/state", "internal/retry", "record", "internal/codec internal/table internal/pages internal/seq",
	},
	"cluster": {
		"clustertest", ".", "backup internal/faultswitch", "internal/raftfix internal/gossip", "store changelog internal/wire",
		"internal/wait internal/fsync",
	},
	"rpc/server": {
		".", "internal/importer internal/region internal/grower", "internal/call", "internal/convert", "internal/apierr",
	},
	"cmd/allot/internal/cli": {".", "plan address admin data", "session", "bind", "clierr", "render"},
}

// buildOutput lists the folders that make creates and git ignores.
var buildOutput = []string{"bin", "dist"}

func within(pkg string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool {
		return pkg == tree || strings.HasPrefix(pkg, tree+"/")
	})
}

func TestTopLevelFolders(t *testing.T) {
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		name := entry.Name()
		if _, known := mayImport[name]; entry.IsDir() && !known && name[0] != '.' && !within(name, buildOutput...) {
			t.Errorf("%s/ is not one of the top-level folders: move it into one", name)
		}
	}
}

func TestImportsRunDownward(t *testing.T) {
	checked := 0
	for file, imports := range importsByFile(t) {
		folder, _, _ := strings.Cut(file, "/")
		for _, imported := range imports {
			pkg, ours := strings.CutPrefix(imported, module)
			if !ours {
				continue
			}
			checked++
			if within(file, "jepsen/sim") && within(pkg, "cluster", "fsm") {
				continue // It runs the nodes in its own process. The rest of jepsen sees only what users do.
			}
			if !within(pkg, folder) && !within(pkg, mayImport[folder]...) {
				t.Errorf("%s imports %s, but %s may import only %v", file, pkg, folder, mayImport[folder])
			}
		}
	}
	if checked == 0 {
		t.Fatalf("no file imports anything under %s: was the module renamed?", module)
	}
}

func TestImportsRunDownwardInsideFolders(t *testing.T) {
	files := importsByFile(t)
	for folder, lines := range layers {
		depth, seen := map[string]int{}, map[string]bool{}
		for i, line := range lines {
			for name := range strings.FieldsSeq(line) {
				depth[path.Join(folder, name)] = i + 1
			}
		}
		for file, imports := range files {
			pkg := path.Dir(file)
			if !within(pkg, folder) || strings.HasSuffix(file, "_test.go") { // A test may set up what lies above its package.
				continue
			}
			if seen[pkg] = true; depth[pkg] == 0 {
				t.Errorf("%s is in no layer of %s: give it one", file, folder)
			}
			for _, imported := range imports {
				if other := strings.TrimPrefix(imported, module); within(other, folder) && depth[other] <= depth[pkg] {
					t.Errorf("%s imports %s, which does not lie beneath it", file, other)
				}
			}
		}
		for pkg := range depth {
			if !seen[pkg] {
				t.Errorf("%s has a layer, but no source", pkg)
			}
		}
	}
}

func TestAuthKnowsOnlyRecords(t *testing.T) {
	for file, imports := range importsByFile(t) {
		for _, imported := range imports {
			if within(file, "rpc/auth") && within(imported, module+"fsm", module+"cluster") && imported != module+"fsm/record" {
				t.Errorf("%s imports %s, but may know only fsm/record", file, imported)
			}
		}
	}
}

func TestProviderKnowsOnlyTheClient(t *testing.T) {
	for file, imports := range importsByFile(t) {
		for _, imported := range imports {
			pkg, ours := strings.CutPrefix(imported, module)
			if ours && within(file, "cmd/terraform-provider-allot") && !strings.HasSuffix(file, "_test.go") &&
				!within(pkg, "cmd/terraform-provider-allot", "rpc/client", "rpc/allotv1", "rpc/apitext", "alloc", "cmd/internal/duration") {
				t.Errorf("%s imports %s, but may use only the client and the parsers", file, pkg)
			}
		}
	}
}

func TestClientLinksNoServerCode(t *testing.T) {
	importsByFile(t) // The test cache sees what this process reads, not what "go list" does.
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "./rpc/client")
	list.Stderr = t.Output()
	deps, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for pkg := range strings.FieldsSeq(string(deps)) {
		if within(pkg, module+"cluster", module+"fsm",
			"github.com/hashicorp/raft", "github.com/hashicorp/raft-boltdb", "github.com/hashicorp/memberlist",
			"github.com/boltdb/bolt", "go.etcd.io/bbolt") {
			t.Errorf("rpc/client links %s, and so would every program that uses it", pkg)
		}
	}
}

// importsByFile reads the source itself, so that no build tag or nested module
// hides an import.
func importsByFile(t *testing.T) map[string][]string {
	t.Helper()
	imports := map[string][]string{}
	err := filepath.WalkDir(".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && file != "." && entry.Name()[0] == '.':
			return fs.SkipDir
		case entry.IsDir() || path.Ext(file) != ".go":
			return nil
		}
		source, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		file = filepath.ToSlash(file)
		for _, spec := range source.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			if err != nil {
				return err
			}
			imports[file] = append(imports[file], imported)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}
