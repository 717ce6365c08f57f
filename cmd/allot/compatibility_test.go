package main

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var recordRelease = flag.String("record-release", "", "write the commands and flags of this release, which must be new")

var (
	flagRow    = regexp.MustCompile("^\\|.*?`((?:-\\w, )?--[\\w-]+)[^`]*`[^|]*\\|(?: `ALLOT_\\w+` \\|)?(?: `([^`]*)` \\|)?")
	sharedFlag = regexp.MustCompile(`--[\w-]+`)
)

// commandLine lists the commands, arguments, flags and defaults of the references, which
// other tests keep true to the programs.
func commandLine(t *testing.T) (offers []string) {
	for _, page := range []string{"cli.md", "config.md", "allot-dhcp.md"} {
		text, err := os.ReadFile(filepath.Join("..", "..", "docs", "reference", page))
		if err != nil {
			t.Fatal(err)
		}
		var under string
		for line := range strings.Lines(string(text)) {
			line = strings.TrimSpace(line)
			switch row := flagRow.FindStringSubmatch(line); {
			case strings.HasPrefix(line, "#"):
				under = page + ": " + strings.TrimLeft(line, "# ")
			case strings.HasPrefix(line, "Usage: "):
				// Each prefix is an offer, so that a later release may add an argument.
				words := strings.Fields(strings.Trim(line[len("Usage: "):], "`"))
				for i := range words {
					offers = append(offers, strings.Join(words[:i+1], " "))
				}
			case strings.HasPrefix(line, "[Shared flags]"):
				for _, name := range sharedFlag.FindAllString(line, -1) {
					offers = append(offers, under+" "+name)
				}
			case row != nil:
				for name := range strings.SplitSeq(row[1], ", ") {
					offers = append(offers, under+" "+name)
					if row[2] != "" {
						offers = append(offers, under+" "+name+"="+row[2])
					}
				}
			}
		}
	}
	slices.Sort(offers)
	return slices.Compact(offers)
}

func TestTheCommandsAndFlagsOfEveryReleaseRemain(t *testing.T) {
	offers := commandLine(t)
	if *recordRelease != "" {
		path := filepath.Join("testdata", "released", *recordRelease+".txt")
		if _, err := os.Stat(path); err == nil {
			t.Fatalf("%s exists, and a released fixture never changes", path)
		}
		if err := os.WriteFile(path, []byte(strings.Join(offers, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	paths, _ := filepath.Glob("testdata/released/*.txt")
	if len(paths) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			if !slices.Contains(offers, strings.TrimSpace(line)) {
				t.Errorf("%s: this is gone, or has changed: %s", path, line)
			}
		}
	}
}
