package importfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

const sample = `{"format":"allot-export","version":1,"tenant":"red","revision":"7"}
{"subnet":{"name":"web","cidr":"10.0.0.0/24","labels":{"a":"<é>","b":"x y"}}}
{"allocation":{"address":"10.0.0.5","owner":"vm"},"ttl":"60s"}
{"records":2}
`

func read(text string) (tenant string, records []*allotv1.Record, problems []string) {
	r := readBytes([]byte(text), Options{Format: FormatJSONL})
	for _, row := range r.rows {
		records = append(records, row.Record)
	}
	for _, problem := range r.Problems {
		problems = append(problems, fmt.Sprintf("%d: %s", problem.Line, problem.Message))
	}
	return r.Tenant, records, problems
}

func write(t *testing.T, tenant string, records []*allotv1.Record) string {
	var out bytes.Buffer
	w := NewJSONLWriter(&out, tenant, 7)
	for _, record := range records {
		if err := w.Write(record); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAnExportReadsTheSameHoweverItWasSaved(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"as written": sample, "BOM": "\ufeff" + sample, "UTF-16": wide, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"),
		"blank lines": "\n" + strings.ReplaceAll(sample, "\n", " \n\n"), "no last newline": strings.TrimSpace(sample),
	} {
		tenant, records, problems := read(text)
		if got := write(t, tenant, records); readBytes([]byte(text), Options{}).Format != FormatJSONL || problems != nil || got != sample {
			t.Errorf("%s: problems %q, and it is written as\n%s", name, problems, got)
		}
	}
}

func TestAnExportThatIsCutAnywhereIsRefused(t *testing.T) {
	for n := range len(sample) - 1 {
		if _, _, problems := read(sample[:n]); problems == nil {
			t.Errorf("the first %d bytes pass", n)
		}
	}
}

func TestDamageIsNamedWithItsLine(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{old: `1,"tenant":"red"`, new: `2,"tenant":{}`, want: "1: the export has format version 2"},
		{old: `"version":1,`, want: "1: the export's first line is damaged"},
		{old: "allot-export", new: "other", want: "1: this is not an export"},
		{old: `"owner"`, new: `"onwer"`, want: `3: this is not a record: unknown field "onwer"`},
		{old: `"allocation":{"address":"10.0.0.5","owner":"vm"},`, want: "3: this is not a record: it has no kind"},
		{old: `"records":2`, new: `"records":3`, want: "4: this line counts 3 records, but the file has 2"},
		{old: ":2}\n", new: ":2}\n" + sample, want: "5: this follows the export's last line"},
		{old: "vm", new: "v\xe9m", want: "3: the line is not UTF-8"},
		{old: "vm", new: strings.Repeat("x", maxLineBytes), want: "3: the line is longer"},
	} {
		if _, _, problems := read(strings.Replace(sample, c.old, c.new, 1)); len(problems) != 1 || !strings.HasPrefix(problems[0], c.want) {
			t.Errorf("got %q, want %q", problems, c.want)
		}
	}
}

func FuzzJSONL(f *testing.F) {
	f.Add(sample)
	f.Add("\ufeff" + strings.Replace(sample, `"subnet"`, `"claim"`, 1))
	f.Fuzz(func(t *testing.T, text string) {
		tenant, records, _ := read(text)
		_, again, problems := read(write(t, tenant, records))
		if problems != nil || !slices.EqualFunc(records, again, func(a, b *allotv1.Record) bool { return proto.Equal(a, b) }) {
			t.Errorf("%v came back as %v, with problems %q", records, again, problems)
		}
	})
}
