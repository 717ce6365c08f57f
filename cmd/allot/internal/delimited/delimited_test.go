package delimited

import (
	"fmt"
	"strings"
	"testing"
)

func TestRows(t *testing.T) {
	for name, c := range map[string]struct{ text, delimiters, want string }{
		"empty cells":        {text: "a,,\n\n,b", delimiters: ",", want: `1["a" "" ""] 2[""] 3["" "b"]`},
		"quotes":             {text: " \"a,\"\"b\"\"\nc\" ,d\ne", delimiters: ",", want: `1["a,\"b\"\nc" "d"] 3["e"]`},
		"inches":             {text: `19" rack,"big" server`, delimiters: ",", want: `1["19\" rack" "\"big\" server"]`},
		"an open quote":      {text: "\"a,b\nc", delimiters: ",", want: `1["\"a" "b"]! 2["c"]`},
		"tabs are no blanks": {text: "\t\"a\"\t", delimiters: "\t", want: `1["" "a" ""]`},
		"several delimiters": {text: `a;"b|c"|d`, delimiters: Delimiters, want: `1["a" "b|c" "d"]`},
		"a hint":             {text: "sep=;\na;b", delimiters: ";", want: `2["a" "b"]`},
	} {
		var got []string
		for row := range Rows(c.text, c.delimiters) {
			got = append(got, fmt.Sprintf("%d%q%s", row.Line, row.Cells, map[bool]string{true: "!"}[row.OpenQuote]))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
