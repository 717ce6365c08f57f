package render

import (
	"io"
	"strings"
	"testing"
)

func TestTablesLineUpOnATerminal(t *testing.T) {
	for owner, drawn := range map[string]int{
		"vm-1": 4, "東京-db": 7, "ＶＭ": 4, "ｶﾅ": 2, "서울": 4, "\u1109\u1165": 2, "café": 4, "cafe\u0301": 4, "か\u3099": 2,
		"🚀": 2, "☁\ufe0f": 2, "🚀\ufe0f": 2, "└─ web": 6,
	} {
		shown := Columns("OWNER STATE", []string{"eight-ch", owner}, func(owner string) []any { return []any{owner, "up"} })
		shown.Rows = append(shown.Rows, Sentence("A sentence widens no column.").Rows...)
		var got strings.Builder
		want := "OWNER     STATE\neight-ch  up\n" + owner + strings.Repeat(" ", 10-drawn) + "up\nA sentence widens no column.\n"
		if err := shown.Write(&got, io.Discard); err != nil || got.String() != want {
			t.Errorf("got %v and\n%swant\n%s", err, &got, want)
		}
	}
}
