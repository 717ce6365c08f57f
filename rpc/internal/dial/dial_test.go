package dial

import "testing"

// What error messages show of an endpoint can be given again.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"node:7420", "[::1]:7420", "https://node/allot/", "::1", "http://"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, ok := Parse(text, false)
		if !ok {
			return
		}
		if second, ok := Parse(first.String(), true); !ok || second.String() != first.String() {
			t.Errorf("%q became %q, which reads back as %v", text, first, second)
		}
	})
}
