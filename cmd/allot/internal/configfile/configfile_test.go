package configfile

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// load returns the flags that args and then a file set, with DIR for the file's directory.
func load(t *testing.T, text string, args ...string) (string, error) {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, name := range []string{"config", "name", "region", "api", "advertise-api", "data-dir"} {
		flags.String(name, "", "")
	}
	flags.StringSlice("join", nil, "")
	flags.Bool("replica", false, "")
	flags.Uint16("count", 0, "")
	flags.Duration("interval", 0, "")
	dir := t.TempDir()
	path := filepath.Join(dir, "f.yml")
	for _, err := range []error{cobra.MarkFlagDirname(flags, "data-dir"), flags.Parse(args), os.WriteFile(path, []byte(text), 0o600)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	err := Apply(path, flags, "config")
	var set []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			set = append(set, fmt.Sprintf("%s=%s", flag.Name, flag.Value))
		}
	})
	return strings.ReplaceAll(strings.Join(set, " "), dir, "DIR"), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "name: né\njoin:\n  - a:1\n  - b:2\nreplica: true\n"
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + plain)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for name, text := range map[string]string{
		"plain":           plain,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"byte order mark": "\ufeff# mine\n" + plain,
		"UTF-16":          string(wide),
		"no last newline": strings.TrimSpace(plain),
		"markers":         "---\n" + plain + "---\n# nothing more\n",
		"commas":          "name:\tné  # mine\njoin: a:1,b:2\nreplica: Yes\n",
		"spaced commas":   "name: né\njoin: a:1, b:2\nreplica: on\n",
		"JSON":            `{"name": "né", "join": ["a:1", "b:2"], "replica": true}`,
	} {
		if got, err := load(t, text); err != nil || got != "join=[a:1,b:2] name=né replica=true" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestValuesMeanWhatWasTyped(t *testing.T) {
	t.Setenv("HOME", "/home/op")
	for text, want := range map[string]string{
		"":                         "",
		"# only a comment":         "",
		"region: no\nname: 007":    "name=007 region=no",
		"name: &n a\nregion: *n":   "name=a region=a",
		"count: 010\ninterval: 1h": "count=10 interval=1h0m0s",
		"join:\n# - a:1":           "join=[]",
		"data-dir: state":          "data-dir=DIR/state",
		"data-dir: /state":         "data-dir=/state",
		"data-dir: ~/state":        "data-dir=/home/op/state",
	} {
		if got, err := load(t, text); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestASetFlagWinsButTheFileIsStillChecked(t *testing.T) {
	got, err := load(t, "name: file\njoin: [a:1]\nreplica: true\nregion: file", "--name=flag", "--join=b:2", "--replica=false")
	if want := "join=[b:2] name=flag region=file replica=false"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if _, err := load(t, "count: many", "--count=1"); err == nil {
		t.Error("the wrong type went unnoticed")
	}
}

func TestMistakesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\nregoin: b":      `f.yml:2: unknown key "regoin": did you mean "region"?`,
		"dataDir: a":              `did you mean "data-dir"?`,
		"ALLOT_DATA_DIR: a":       `did you mean "data-dir"?`,
		"data-directory: a":       `did you mean "data-dir"?`,
		"node_name: a":            `did you mean "name"?`,
		"advertise-api-url: a":    `did you mean "advertise-api"?`,
		"config: other.yml":       `unknown key "config": the keys are advertise-api, api, count`,
		"name: a\n\nname: b":      "f.yml:3: name is already set on line 1",
		"count: x\nreplica: 2":    "f.yml:2: replica takes true or false",
		"count: 1,000":            "count takes a whole number",
		"count: -1":               "not negative",
		"count: 70000":            "out of range",
		"interval: 60":            "interval takes a duration such as",
		"name: [a]":               "name takes one value",
		"api:\n  port: 1":         "f.yml:1: api takes a value, not keys",
		"data-dir:":               "data-dir has no value",
		"data-dir: $HOME/a":       "not expanded",
		"name = a":                `f.yml:1: write each setting as "key: value"`,
		"name: a\napi: [::1]:1":   "quote a value",
		"join:\n\t- a:1":          "line 2",
		"name: n\xe9":             "line 1 is not UTF-8",
		"name: a\n---\nregion: b": "f.yml:3: a second YAML document",

		strings.Repeat("#", 1<<20+1): "larger than 1 MiB",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestTextPastedFromAPageIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\nname: a\n```\n":   "f.yml is not valid YAML: found character that cannot start any token",
		"name:\u00a0a\nregion: b\n": "f.yml is not valid YAML: line 2",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
