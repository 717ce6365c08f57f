package address

import "testing"

func TestLineOfStep(t *testing.T) {
	const text = `{"comment": "operations",
"operations": [{"release": {"owner": "a\n"}}, {},

  {"allocate":
    {"labels": {"operations": "x"}}}
  , {}]}`
	for step, want := range []int{0, 2, 2, 4, 6, 0} {
		if got := lineOfStep(text, step); got != want {
			t.Errorf("step %d is on line %d, want %d", step, got, want)
		}
	}
}
