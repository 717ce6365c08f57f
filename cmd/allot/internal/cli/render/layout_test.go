package render

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestCellsSortByValue(t *testing.T) {
	for _, upward := range [][]string{
		{"-3", "9", "10", "<0.01 /64s", "1 /64", "3.7e+19", "2.50 /64s", "-"},
		{"9.0.0.0/8", "10.0.0.0/8", "10.0.0.0/16,11.0.0.0/8", "10.0.0.9", "10.0.0.10-10.0.0.20", "::1", "2001:db8::/32", "-"},
		{"[..........]   0%", "[#.........]   9%", "[#.........]  10%", "[##########] 100%", "-"},
		{"7", "10.0.0.1", "alpha", "Beta", "gamma", "-"},
	} {
		downward := slices.Clone(upward)
		slices.Reverse(downward[:len(downward)-1]) // What is empty stays last.
		for by, lists := range map[string][2][]string{"x": {downward, upward}, "-X": {upward, downward}} {
			sorted, _, err := Columns("X", lists[0], func(cell string) []any { return []any{cell} }).sortBy([]string{by})
			if got := slices.Concat(sorted.Rows[1:]...); err != nil || !slices.Equal(got, lists[1]) {
				t.Errorf("by %s: got %q, %v; want %q", by, got, err, lists[1])
			}
		}
	}
}

func TestUsersTextStaysInItsCell(t *testing.T) {
	records := []proto.Message{
		&allotv1.Subnet{Description: "two\n\tlines", Labels: map[string]string{"name": "a\nb"}},
		&allotv1.Subnet{Description: "\x1b[2J"},
		&allotv1.Subnet{Description: strings.Repeat("é", 100)},
	}
	names := Columns("NAME", records, func(proto.Message) []any { return []any{"n"} })
	got, _, err := Layout{Labels: []string{"name"}}.Apply(names, records)
	want := [][]string{
		{"NAME", "label:name", "DESCRIPTION"},
		{"n", `"a\nb"`, "two lines"},
		{"n", "-", `"\x1b[2J"`},
		{"n", "-", strings.Repeat("é", 59) + "…"},
	}
	if err != nil || !slices.EqualFunc(got.Rows, want, slices.Equal) {
		t.Errorf("got %q, %v; want %q", got.Rows, err, want)
	}
}

func TestBlockCount(t *testing.T) {
	const one, two = "18446744073709551616", "36893488147419103232"
	for _, c := range [][3]string{
		{"256", "65536", "256"}, {"0", two, "0"}, {"2", one, "<0.01 /64s"}, {"18446744073709551614", one, "0.99 /64s"},
		{one, two, "1 /64"}, {two, two, "2 /64s"}, {"", "", ""},
	} {
		if got := BlockCount(c[0], c[1]); got != c[2] {
			t.Errorf("%s of %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
