package planfile

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/textfile"
)

var update = flag.Bool("update", false, "write the schema")

func read(text string) (*Plan, error) {
	return Read([]string{"-"}, strings.NewReader(text), new(textfile.Encoding))
}

func TestMistakesNameTheirLine(t *testing.T) {
	bomb := "x-0: &a0 {name: b, cidrs: 10.0.0.0/8}\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &a%d {name: b, parent: b, blocks: [%s]}\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for text, want := range map[string]string{
		"subnet: []": `stdin:2: a plan has no key "subnet": write subnets`,
		"subnets:\n- name: a\n  prefix_length: 24":               `stdin:4: this subnet has no key "prefix_length": write prefixLength`,
		"subnets:\n- name: a\n  cidr: 10.0.0.1/24":               "stdin:4: cidr: ",
		"subnets:\n- name: a\n  name: b":                         `stdin:4: "name" is given twice`,
		"subnets:\n- name: a":                                    "stdin:3: subnet a needs a CIDR",
		"subnets:\n- {name: a, block: b, options: {mtu: big}}":   "stdin:3: mtu: ",
		"subnets:\n- {name: a, block: b, cooldown: 5}":           "stdin:3: cooldown: ",
		"subnets:\n- {name: a, block: b}\n- {name: a, block: b}": "stdin:4: subnet a is also at stdin:3",

		"blocks:\n- name: b\n  cidrs: 10.0.0.0/16\n  subnets:\n  - {name: a, cidr: 10.1.0.0/24}": "stdin:6: subnet a lies outside block b",

		"networks:\n- just text":                         `stdin:3: this network needs lines of the form "key: value"`,
		"networks:\n\t- name: a":                         "stdin:3: this is no YAML",
		"---\nmanagedBy: other":                          "stdin:3: managedBy is other here, and team at stdin:1",
		"blocks: &b\n- {name: b, parent: b, blocks: *b}": "nested more than 64 deep",
		bomb + "blocks: [*a11]":                          "its anchors stand for more than",
	} {
		if _, err := read("managedBy: team\n" + text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %.300v, want %q", text, err, want)
		}
	}
	if _, err := read("networks: [{name: a}]"); err == nil || !strings.Contains(err.Error(), "no file says whose records") {
		t.Errorf("without an owner: got %v", err)
	}
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	plan, err := read("\ufeff# ours\r\nmanagedBy: team\r\nx-usual: &usual {priority: 2, draining: yes}\r\n---\r\n" +
		"subnets:\r\n- <<: *usual\r\n  name: 010\r\n  priority: 1\r\n  cidr: 2001:DB8::/64\r\n  policy:\r\n  labels: {in: no}\r\n---\r\n")
	want := &allotv1.Subnet{Name: "010", Priority: 1, Draining: true, Cidr: "2001:db8::/64", Labels: map[string]string{"in": "no"}}
	if err != nil || len(plan.Items) != 1 || !proto.Equal(plan.Items[0].Record, want) {
		t.Errorf("got %v, %v", plan, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("managedBy: a\nspaces: [{name: s, blocks: [&b {name: b, cidrs: 10.0.0.0/8, subnets: [{<<: {name: c}, prefixLength: 24}]}]}]")
	f.Fuzz(func(t *testing.T, text string) {
		if plan, err := read(text); (plan == nil) == (err == nil) || err == nil && plan.ManagedBy == "" {
			t.Errorf("got %v, %v", plan, err)
		}
	})
}

func FuzzTextSurvivesAnExport(f *testing.F) {
	for _, text := range []string{"null", "~", "<<", " a\n b\n\n", "\n", "a: b # c", "1e3", "*x", "a \n\tb", "x\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" || strings.ContainsFunc(text, func(r rune) bool {
			return r == utf8.RuneError || unicode.IsControl(r) && r != '\n' &&
				r != '\t'
		}) {
			return // No record has it.
		}
		var file strings.Builder
		w := &Writer{To: &file, ManagedBy: "a"}
		want := &allotv1.Network{Name: "n", Description: text, Labels: map[string]string{text: text}}
		if err := errors.Join(w.Write(&allotv1.Record{Kind: &allotv1.Record_Network{Network: want}}), w.Close()); err != nil {
			t.Fatal(err)
		}
		if plan, err := read(file.String()); err != nil || !proto.Equal(plan.Items[0].Record, want) {
			t.Errorf("got %v from\n%s", err, &file)
		}
	})
}

func TestReferenceSchemaIsCurrent(t *testing.T) {
	const path = "../../../../docs/plan.schema.json"
	want, err := json.MarshalIndent(Schema(), "", "  ")
	if want = append(want, '\n'); err == nil && *update {
		err = os.WriteFile(path, want, 0o600)
	}
	if got, _ := os.ReadFile(path); err != nil || string(got) != string(want) {
		t.Errorf("%s is not current: run 'make generate' (%v)", path, err)
	}
}
