package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

// run takes variables and arguments as a shell would.
func run(line, input string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	env := map[string]string{}
	p := &process{getenv: func(name string) string { return env[name] }, stdin: strings.NewReader(input), stdout: &out, stderr: &errs}
	for word := range strings.FieldsSeq(line) {
		if name, value, ok := strings.Cut(word, "="); ok {
			env[name] = value
		} else {
			p.args = append(p.args, word)
		}
	}
	return p.run("v1"), out.String(), errs.String()
}

func TestVersionIsAnsweredInTheCallers(t *testing.T) {
	for input, want := range map[string]string{`{"cniVersion":"0.4.0"}`: "0.4.0", ``: "1.1.0"} {
		want = `{"cniVersion":"` + want + `","supportedVersions":["0.3.0","0.3.1","0.4.0","1.0.0","1.1.0"]}` + "\n"
		if status, got, _ := run("CNI_COMMAND=VERSION", input); status != 0 || got != want {
			t.Errorf("%q gave %d and %s", input, status, got)
		}
	}
}

// No configuration here names a server, so no call is made.
func TestRefusals(t *testing.T) {
	const attachment = " CNI_CONTAINERID=c1 CNI_IFNAME=eth0 CNI_NETNS=none"
	for name, c := range map[string]struct {
		line, version, network, phrase string
		code                           int
	}{
		"an unknown command": {line: "CNI_COMMAND=MAKE", code: 4, phrase: "CNI_COMMAND"},
		"missing variables":  {line: "CNI_COMMAND=ADD CNI_IFNAME=eth0", code: 4, phrase: "CNI_CONTAINERID, CNI_NETNS"},
		"malformed variables": {
			line: "CNI_COMMAND=DEL CNI_CONTAINERID=a/b CNI_IFNAME=c/d", code: 4, phrase: "CNI_CONTAINERID, CNI_IFNAME",
		},
		"too old a version":    {line: "CNI_COMMAND=ADD" + attachment, version: "0.2.0", code: 1},
		"too new a version":    {line: "CNI_COMMAND=ADD" + attachment, version: "1.2.0", code: 1},
		"CHECK before 0.4.0":   {line: "CNI_COMMAND=CHECK" + attachment, version: "0.3.1", code: 1},
		"GC before 1.1.0":      {line: "CNI_COMMAND=GC", code: 1},
		"STATUS before 1.1.0":  {line: "CNI_COMMAND=STATUS", code: 1},
		"a slash in the name":  {line: "CNI_COMMAND=ADD" + attachment, network: "a/b", code: 7, phrase: "network name"},
		"CNI_PATH is optional": {line: "CNI_COMMAND=ADD" + attachment, code: 7, phrase: "invalid configuration"},
	} {
		version := cmp.Or(c.version, "1.0.0")
		status, text, _ := run(c.line, fmt.Sprintf(`{"cniVersion":%q,"name":%q}`, version, cmp.Or(c.network, "pods")))
		var got struct {
			CNIVersion, Msg string
			Code            int
		}
		err := json.Unmarshal([]byte(text), &got)
		if err != nil || status != 1 || got.CNIVersion != version || got.Code != c.code || !strings.Contains(got.Msg, c.phrase) {
			t.Errorf("%s: got %d and %s", name, status, text)
		}
	}
}

func TestTheNodeIsNoContainer(t *testing.T) {
	env := map[string]string{envNamespace: "/proc/self/ns/net"}
	p := &process{getenv: func(name string) string { return env[name] }}
	if err := p.checkNamespace(); (err != nil) != (runtime.GOOS == "linux") {
		t.Errorf("got %v", err)
	}
	env[envOverride] = "true"
	if err := p.checkNamespace(); err != nil {
		t.Errorf("despite the override: %v", err)
	}
}

func TestCommandLine(t *testing.T) {
	for line, want := range map[string]struct {
		status int
		phrase string
	}{
		"--help":    {phrase: "0.4.0, 1.0.0"},
		"--version": {phrase: "allot-cni version v1"},
		"version":   {phrase: "allot-cni v1 (go"},
		"":          {status: 2, phrase: "CNI_COMMAND is not set"},
		"--nope":    {status: 2, phrase: `See "allot-cni --help"`},
	} {
		status, shown, other := run(line, "")
		if status != 0 {
			shown, other = other, shown
		}
		if status != want.status || !strings.Contains(shown, want.phrase) || other != "" {
			t.Errorf("%q gave %d, %q and %q", line, status, shown, other)
		}
	}
}

func TestHelpHasEveryKey(t *testing.T) {
	for field := range reflect.TypeFor[settings]().Fields() {
		if key := field.Tag.Get("json"); key != "type" && !strings.Contains(help, "\n  "+key+" ") {
			t.Errorf("the help lacks %s", key)
		}
	}
}
