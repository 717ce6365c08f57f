package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestManual follows every page of the manual that has "console" blocks, from top
// to bottom, against an empty node of its own.
//
// In such a block, a line that starts with "$ " is a shell command, and the lines
// after it are what it prints on both streams. "..." stands for any lines, and
// output that is left out altogether is not compared. A command must succeed,
// unless it is shown to print an error. The page's "csv" blocks are example1.csv and so on,
// and a "yaml" block is the file that its first comment names.
// The node keeps an archive if the page says "--backup-dir archive".
func TestManual(t *testing.T) {
	scripts := t.TempDir()
	for name, text := range manual(t) {
		if !consoleBlock.MatchString(text) {
			continue
		}
		flags := ""
		if strings.Contains(text, "`--backup-dir archive`") {
			flags = "--backup-dir $WORK/archive"
		}
		script := fmt.Sprintf("node n1 %s\nfollow page.md\n-- page.md --\n%s", flags, text)
		for i, sheet := range sheetBlock.FindAllStringSubmatch(text, -1) {
			script += fmt.Sprintf("-- example%d.csv --\n%s", i+1, sheet[1])
		}
		for _, plan := range planBlock.FindAllStringSubmatch(text, -1) {
			script += fmt.Sprintf("-- %s --\n%s", plan[1], plan[2])
		}
		if err := os.WriteFile(filepath.Join(scripts, name+".txtar"), []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	runScripts(t, scripts) // which fails if there are none
}

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```$")
	sheetBlock   = regexp.MustCompile("(?ms)^```csv\n(.*?)^```$")
	planBlock    = regexp.MustCompile("(?ms)^```yaml\n# (\\S+\\.yaml)\n(.*?)^```$")
	shellBlock   = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")
	invocation   = regexp.MustCompile(`(?m)(?:^|[|;(] ?|bin/)allot ((?:'[^']*'|"[^"]*"|[^|<>;&)#\n])*)`)
)

// manual returns the text of each page by its name.
func manual(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[strings.TrimSuffix(filepath.Base(path), ".md")] = string(text)
	}
	return pages
}

// Examples in "sh" blocks need other machines or files, or never end. The program still parses each.
func TestTheOtherExamplesAreWellFormed(t *testing.T) {
	// A driver's files are read as their flags are parsed.
	dir := filepath.Join(t.TempDir(), "credentials")
	create := exec.CommandContext(t.Context(), "allot", "credentials", "create", dir, "--node", "n1=127.0.0.1")
	if output, err := create.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	standIns := map[string]string{
		`"\$\(.*?\)"`: "1", `-ca-file \S+`: "-ca-file " + dir + "/ca.pem", `-token-file \S+`: "-token-file " + dir + "/admin.token",
	}
	count := 0
	for name, text := range manual(t) {
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			for _, example := range invocation.FindAllStringSubmatch(strings.ReplaceAll(block[1], "\\\n", ""), -1) {
				count++
				args := example[1]
				for pattern, standIn := range standIns {
					args = regexp.MustCompile(pattern).ReplaceAllLiteralString(args, standIn)
				}
				output, err := exec.CommandContext(t.Context(), "sh", "-fc", "allot "+args+" --help").CombinedOutput()
				if err != nil || strings.Contains(string(output), "Available Commands:") {
					t.Errorf("%s: allot %s: %v\n%s", name, example[1], err, output)
				}
			}
		}
	}
	if count == 0 {
		t.Fatal("found no example")
	}
}

// "follow PAGE" runs the commands of a page.
func follow(ts *testscript.TestScript, _ bool, args []string) {
	for _, block := range consoleBlock.FindAllStringSubmatch(ts.ReadFile(args[0]), -1) {
		steps := regexp.MustCompile(`(?m)^\$ `).Split(block[1], -1)
		if steps[0] != "" {
			ts.Fatalf("a console block must start with \"$ \":\n%s", block[1])
		}
		for _, step := range steps[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			ts.Logf("$ %s", command)
			if slices.Contains(strings.Fields(command), "archive") {
				awaitArchive(ts)
			}
			err := ts.Exec("sh", "-c", "exec 2>&1; "+command)
			if wantError := strings.HasPrefix(shown, "allot: "); wantError != (err != nil) {
				ts.Fatalf("%s: the error was %v, but the page shows:\n%s", command, err, shown)
			}
			if shown != "" && !outputPattern(shown).MatchString(ts.ReadFile("stdout")) {
				ts.Fatalf("%s: the page shows other output:\n%s", command, shown)
			}
		}
	}
}

// awaitArchive stands for the moment that a reader takes to type the next command.
func awaitArchive(ts *testscript.TestScript) {
	await(ts, func() (string, bool) {
		response, err := http.Get(ts.Getenv("n1") + "/metrics")
		ts.Check(err)
		defer response.Body.Close()
		metrics, err := io.ReadAll(response.Body)
		ts.Check(err)
		return string(metrics), strings.Contains(string(metrics), "\nallot_archive_lag_seconds 0\n")
	})
}

func outputPattern(shown string) *regexp.Regexp {
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line == "...\n" {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(regexp.QuoteMeta(line))
		}
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`)
}

// The reference is written from a tree of commands that a test assembles, and not from main's.
func TestReferenceHasEveryCommand(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	listing, err := exec.CommandContext(t.Context(), "allot", "__complete", "").Output()
	commands := regexp.MustCompile(`(?m)^([a-z-]+)\t`).FindAllStringSubmatch(string(listing), -1)
	if err != nil || commands == nil {
		t.Fatalf("allot listed no commands: %v", err)
	}
	for _, command := range commands {
		if name := command[1]; name != "help" && !strings.Contains(string(page), "\n## allot "+name+"\n") {
			t.Errorf("the reference lacks %q: add it in internal/cli/reference_test.go", name)
		}
	}
}
