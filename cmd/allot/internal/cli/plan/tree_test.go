package plan

import "testing"

func TestBar(t *testing.T) {
	const huge = "340282366920938463463374607431768211455"
	for _, test := range []struct{ used, free, want string }{
		{used: "0", free: "253", want: "[..........]   0%"},
		{used: "1", free: huge, want: "[..........]   0%"},
		{used: "1", free: "99", want: "[#.........]   1%"},
		{used: huge, free: huge, want: "[#####.....]  50%"},
		{used: huge, free: "1", want: "[#########.]  99%"},
		{used: "5", free: "0", want: "[##########] 100%"},
		{used: "0", free: "0", want: "[##########] 100%"},
		{used: "", free: "", want: "-"},
	} {
		if got := bar(test.used, test.free); got != test.want {
			t.Errorf("%q used and %q free: got %q, want %q", test.used, test.free, got, test.want)
		}
	}
}
