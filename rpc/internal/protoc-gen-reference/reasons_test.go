package main

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../../"

func declaredReasons(t *testing.T) []reason {
	t.Helper()
	reasons, err := readReasons(root + "fsm/record/reasons.go")
	if err != nil {
		t.Fatal(err)
	}
	return reasons
}

func TestClientsHaveTheServersReasons(t *testing.T) {
	var want bytes.Buffer
	(&api{reasons: declaredReasons(t)}).writeReasons(&want)
	if got, err := os.ReadFile(root + "rpc/allotv1/reasons.pb.go"); err != nil || !bytes.Equal(got, want.Bytes()) {
		t.Errorf("rpc/allotv1/reasons.pb.go is out of date: run 'make generate' (%v)", err)
	}
}

// The reference is only as good as the declarations, so this finds each place where a code is followed by a reason.
func TestEveryReasonIsDeclaredWithTheCodesThatItIsGivenWith(t *testing.T) {
	reasons, checked := declaredReasons(t), 0
	use := regexp.MustCompile(`(\w+)(?:,\s+|\.Errorf\(\s*)(?:Reason: )?(?:(?:record\.)?(Reason\w+)|"([A-Z_]+)")`)
	wordStart := regexp.MustCompile(`\B[A-Z]`)
	stateCodes := map[string]string{
		"invalid": "invalid_argument", "exists": "already_exists", "exhausted": "resource_exhausted",
		"precondition": "failed_precondition", "denied": "permission_denied", "too_old": "out_of_range",
	}
	check := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, found := range use.FindAllStringSubmatch(string(source), -1) {
			code := strings.ToLower(wordStart.ReplaceAllString(strings.TrimPrefix(found[1], "Code"), "_$0"))
			if code = cmp.Or(stateCodes[code], code); !slices.Contains(codes(), code) {
				continue
			}
			checked++
			if !slices.ContainsFunc(reasons, func(r reason) bool {
				return (r.constant == found[2] || r.value == found[3]) && slices.Contains(r.codes, code)
			}) {
				t.Errorf("%s gives %s as %s, and fsm/record/reasons.go does not say so", path, found[2]+found[3], code)
			}
		}
		return err
	}
	for _, dir := range []string{"fsm", "rpc/server", "rpc/driver"} {
		if err := filepath.WalkDir(root+dir, check); err != nil {
			t.Fatal(err)
		}
	}
	if checked < len(reasons) {
		t.Errorf("found only %d uses of %d reasons: are errors made in another way now?", checked, len(reasons))
	}
}
