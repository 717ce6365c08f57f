package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/ianaindex"
)

func read(t *testing.T, data, name string) (string, error) {
	t.Helper()
	e := Encoding{Name: name}
	if name != "" {
		var err error
		if e.Codec, err = ianaindex.IANA.Encoding(name); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
	return Read(iotest.OneByteReader(strings.NewReader(data)), &e)
}

func TestText(t *testing.T) {
	long := strings.Repeat("aé€\n", 5000)
	for name, c := range map[string]struct{ data, encoding, want string }{
		"nothing":                   {},
		"UTF-8":                     {data: long, want: long},
		"a U+FFFD that was written": {data: "a\ufffd", want: "a\ufffd"},
		"the same, named":           {data: "a\ufffd", encoding: "utf-8", want: "a\ufffd"},
		"the same, marked":          {data: "\ufeffa\ufffd", want: "a\ufffd"},
		"UTF-16LE with a mark":      {data: "\xff\xfe\xe9\x00\x3d\xd8\x00\xde", want: "é😀"},
		"UTF-16BE with a mark":      {data: "\xfe\xff\x00\xe9", want: "é"},
		"UTF-16, named":             {data: "\xe9\x00", encoding: "utf-16le", want: "é"},
		"a mark beats the flag":     {data: "\ufeffé", encoding: "windows-1252", want: "é"},
		"Western":                   {data: "\xe8\x80", encoding: "windows-1252", want: "è€"},
		"Central European":          {data: "\xe8", encoding: "Windows-1250", want: "č"},
		"DOS":                       {data: "\x81\r\n\x1a", encoding: "cp850", want: "ü\n"},
		"Chinese":                   {data: "\xb1\xb1\xbe\xa9", encoding: "gbk", want: "北京"},
		"line ends":                 {data: "a\r\nb\rc\r\r\nd\n", want: "a\nb\nc\nd\n"},
	} {
		if got, err := read(t, c.data, c.encoding); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct{ data, encoding, want string }{
		"a code page": {
			data: "a\r\nb\xfc\r\n", want: "line 2 is not UTF-8 text: save the file as UTF-8, or name its encoding, as in --encoding",
		},
		"far down":                {data: strings.Repeat("é\n", 9000) + "\xfc", want: "line 9001 is not UTF-8"},
		"old Mac lines":           {data: "a\rb\r\x9f", want: "line 3 is not UTF-8"},
		"cut in a character":      {data: "a\xc3", want: "line 1 is not UTF-8"},
		"UTF-16 without a mark":   {data: "a\x00\n\x00", want: "line 1 is not UTF-8"},
		"the same, misnamed":      {data: "a\x00", encoding: "latin1", want: "line 1 is not latin1 text"},
		"UTF-32":                  {data: "\xff\xfe\x00\x00a\x00\x00\x00", want: "line 1 is not in the encoding"},
		"UTF-16 cut short":        {data: "\xff\xfe\n\x00a", want: "line 2 is not in the encoding"},
		"half a surrogate pair":   {data: "\xff\xfe\x3d\xd8a\x00", want: "line 1 is not in the encoding"},
		"a mark that lies":        {data: "\ufeff\xfc", encoding: "windows-1252", want: "line 1 is not in the encoding"},
		"not in the named one":    {data: "a\n\x83", encoding: "shift_jis", want: "line 2 is not shift_jis text"},
		"a hole in the code page": {data: "\x81", encoding: "windows-1252", want: "line 1 is not windows-1252 text"},
	} {
		if _, err := read(t, c.data, c.encoding); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
	if _, err := Read(strings.NewReader("\xfc"), nil); err == nil || strings.Contains(err.Error(), "--encoding") {
		t.Errorf("where there is no flag, got %v", err)
	}
}

func TestReadFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	for data, want := range map[string]string{
		"\xff\xfea\x00\r\x00\n\x00":  "a\n",
		"secret\xfc":                 "read " + path + ": line 1 is not UTF-8 text: save the file as UTF-8",
		strings.Repeat("a", 1<<20+1): "read " + path + ": it is larger than 1 MiB: is it the right file?",
	} {
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := ReadFile(path)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
