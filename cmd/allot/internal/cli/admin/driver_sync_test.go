package admin

import (
	"errors"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestSyncRepeatsWhileItMakesProgress(t *testing.T) {
	// An answer lists resources. One with "+" was repaired, and "..." sets more.
	for name, c := range map[string]struct {
		answers        []string
		want           string
		remains, fails bool
	}{
		"clean":             {answers: []string{""}},
		"no progress":       {answers: []string{"a ..."}, want: "a", remains: true},
		"several calls":     {answers: []string{"a+ b ...", "b+ ...", "c+", ""}, want: "a+ b+ c+"},
		"one stays":         {answers: []string{"a+ b", "b"}, want: "a+ b", remains: true},
		"comes back":        {answers: []string{"a+ ...", "a+ ..."}, want: "a+ a", remains: true},
		"new drift forever": {answers: []string{"a+", "b+", "c+"}, want: "a+ b+ c+"},
		"cut short":         {answers: []string{"a+ ..."}, want: "a+", remains: true, fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			total, err := syncAll(func() (*allotv1.SyncDriverResponse, error) {
				if len(c.answers) == 0 {
					return nil, errors.New("gone")
				}
				text, more := strings.CutSuffix(c.answers[0], "...")
				c.answers = c.answers[1:]
				answer := &allotv1.SyncDriverResponse{More: more}
				for _, word := range strings.Fields(text) {
					resource, repaired := strings.CutSuffix(word, "+")
					answer.Drift = append(answer.Drift, &allotv1.Drift{Resource: resource, Repaired: repaired})
				}
				return answer, nil
			})
			var got []string
			for _, d := range total.GetDrift() {
				got = append(got, d.GetResource()+map[bool]string{true: "+"}[d.GetRepaired()])
			}
			left := remainingDrift(total, true)
			if strings.Join(got, " ") != c.want || (err != nil) != c.fails || (left != nil) != c.remains || len(c.answers) > 0 {
				t.Errorf("got %v, %v, %v with %v unasked; want %+v", got, err, left, c.answers, c)
			}
		})
	}
}
