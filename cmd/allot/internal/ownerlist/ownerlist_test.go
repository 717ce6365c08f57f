package ownerlist

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"

	"github.com/allot-ipam/allot/rpc/textfile"
)

func TestSavedForms(t *testing.T) {
	for name, test := range map[string]struct{ text, column string }{
		"lines":               {text: "vm-1\nvm-2\n"},
		"Notepad":             {text: "\ufeffvm-1\r\nvm-2"},
		"PowerShell":          {text: "\xff\xfev\x00m\x00-\x001\x00\r\x00\n\x00v\x00m\x00-\x002\x00"},
		"old Mac":             {text: "vm-1\rvm-2\r"},
		"joined and pasted":   {text: "\ufeff vm-1\u00a0\n\n\ufeffvm-2\u200b\t\n"},
		"comments":            {text: "# alive on n1, today\nvm-1\n#\nvm-2\n"},
		"empty cells":         {text: "sep=;\n\"vm-1\";;\n;;\nvm-2;;\n"},
		"one line":            {text: "vm-1, vm-2\n"},
		"JSON":                {text: "[\n \"vm-1\",\n \"vm-2\"\n]\n"},
		"JSON objects":        {text: `[{"name":"vm-1","id":1},{"name":"vm-2"}]`, column: "name"},
		"CSV":                 {text: "note,Name\n\"a, \"\"b\"\"\nc\",vm-1\n,vm-2\n,\n", column: "name"},
		"semicolons, a title": {text: "Machines by name\n\nid;name;;\n1,5;vm-1;;\n2;vm-2\n", column: "name"},
		"tabs":                {text: "a\tb\tname\n\t\tvm-1\n1\t\tvm-2\n", column: "name"},
		"one column":          {text: "Name\n\"vm-1\"\nvm-2\n", column: "name"},
		"boxed":               {text: "+--+--+\n| ID | Name |\n+--+--+\n| 1 | vm-1 |\n| 2 | vm-2 |\n+--+--+\n", column: "name"},
		"aligned, first":      {text: "NAME   RESTARTS\nvm-1   3 (2m ago)\nvm-2   0\n", column: "name"},
		"aligned, second":     {text: " Id   Name\n-----------\n 1    vm-1\n -    vm-2\n", column: "name"},
	} {
		if got, err := Read(strings.NewReader(test.text), new(textfile.Encoding), test.column); err != nil ||
			!slices.Equal(got, []string{"vm-1", "vm-2"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestOddNames(t *testing.T) {
	want := []string{"my vm", "a,b", "#7", "zoë"}
	if got, err := Read(strings.NewReader("\"my vm\"\n\"a,b\"\n#7\nzoë\n"), nil, ""); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestANamedEncoding(t *testing.T) {
	encoding := textfile.Encoding{Name: "windows-1250", Codec: charmap.Windows1250}
	if got, err := Read(strings.NewReader("id;name\n1;\xb3\xf3d\x9f\n"), &encoding, "name"); err != nil ||
		!slices.Equal(got, []string{"łódź"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	for name, test := range map[string]struct{ text, column, want string }{
		"table without a column": {text: "title\nname,host\nvm-1,n1\n", want: "line 2 has several columns"},
		"spaces":                 {text: "vm-1\nvm-2 vm-3\n", want: `line 2: "vm-2 vm-3" may be one owner or several`},
		"Windows-1252":           {text: "vm-1\nzo\xeb\n", want: "line 2 is not UTF-8"},
		"UTF-16 without a mark":  {text: "v\x00m\x00", want: "line 1 is not UTF-8"},
		"UTF-16 cut short":       {text: "\xff\xfev\x00m", want: "cut short"},
		"damaged earlier":        {text: "zo\ufffd\n", want: "lost a character"},
		"joined lines":           {text: `"vm-1""vm-2"`, want: "do not pair up"},
		"open quote in a table":  {text: "note,name\n\"a,vm-1\nb,vm-2\n", column: "name", want: "line 2 has a quote"},
		"half-quoted owner":      {text: "id,name\n1,vm-1\"\n", column: "name", want: "line 2: vm-1\" has stray quotes"},
		"colours":                {text: "\x1b[32mvm-1\x1b[0m\n", want: "invisible character"},
		"rounded":                {text: "id,x\n1.23457E+15,y\n", column: "id", want: "line 2: \"1.23457E+15\" is a number"},
		"single quotes":          {text: "'vm-1'\n", want: "stray quotes"},
		"open quote":             {text: "\"vm-1\nvm-2\n", want: "do not pair up"},
		"JSON cut short":         {text: `["vm-1", "vm`, want: "not one whole array"},
		"JSON null":              {text: `["vm-1", null]`, want: "item 2"},
		"JSON without the key":   {text: `[{"id":"vm-1"}]`, column: "name", want: "item 1"},
		"no such heading":        {text: "id,host\n1,n1\n", column: "name", want: `no line has the heading "name"`},
		"heading twice":          {text: "name,Name\na,b\n", column: "name", want: "twice"},
		"empty cell":             {text: "id,name\n1,vm-1\n2,\n", column: "name", want: "line 3 has no owner"},
		"shifted cells":          {text: "note,name\na,b,vm-1\n", column: "name", want: "line 2 has 3 cells"},
		"mixed separators":       {text: "name,id\nvm-1;1\n", column: "name", want: "line 2 is not separated"},
		"shifted words":          {text: "STATE     NAME\nshut off  vm-1\n", column: "name", want: "line 2 has 3 words"},
	} {
		if got, err := Read(strings.NewReader(test.text), new(textfile.Encoding), test.column); err == nil ||
			!strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %q, %v; want an error with %q", name, got, err, test.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("id;name\n1;\"vm-1\"\n", "name")
	f.Add("\"a\",b", "")
	f.Fuzz(func(t *testing.T, text, column string) {
		if owners, err := Read(strings.NewReader(text), nil, column); err == nil && slices.Contains(owners, "") {
			t.Errorf("read an empty name among %q", owners)
		}
	})
}
