package importfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestASheetIsReadAlikeWhereverItsPiecesEnd(t *testing.T) {
	const rows = 3000
	var text strings.Builder
	text.WriteString("Address,Owner,Description\r\n")
	for i := range rows {
		fmt.Fprintf(&text, "fd00::%x,vm-%d,\"%s%d\"\r\n", i+1, i, strings.Repeat("a, b\r\n", 20), i)
	}
	r := readBytes([]byte(text.String()), testOptions)
	if len(r.Problems) > 0 || len(r.rows) != rows {
		t.Fatalf("got %d rows, and %d problems", len(r.rows), len(r.Problems))
	}
	for i, row := range r.rows {
		if row.Line != 2+21*i || row.Record.GetAllocation().GetDescription() != fmt.Sprint(strings.Repeat("a, b\n", 20), i) {
			t.Fatalf("row %d is %v, on line %d", i, row.Record, row.Line)
		}
	}
	r = readBytes([]byte("Address\n1.2.3.999\n"+text.String()+"\xff"), testOptions)
	if len(r.rows) > 0 || len(r.Problems) != 1 || r.Problems[0].Line != 4+21*rows || r.Format != "" {
		t.Errorf("a bad byte at the end gave %d rows, and %v", len(r.rows), r.Problems)
	}
}
