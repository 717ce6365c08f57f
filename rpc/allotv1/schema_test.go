package allotv1_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// The references are generated from these comments.
func TestEveryFieldHasAComment(t *testing.T) {
	files, err := filepath.Glob("../proto/allot/v1/*.proto")
	if err != nil || len(files) == 0 {
		t.Fatalf("no schema: %v", err)
	}
	field := regexp.MustCompile(`^ +[^/ ].* \w+ = \d+( \[.*\])?;`)
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		lines := strings.Split(string(text), "\n")
		for i, line := range lines {
			if field.MatchString(line) && !strings.HasPrefix(strings.TrimSpace(lines[i-1]), "//") {
				t.Errorf("%s:%d: %s has no comment", file, i+1, strings.TrimSpace(line))
			}
			if strings.HasPrefix(line, "  // Output only.") {
				declaration, _, _ := strings.Cut(strings.Join(lines[i:], "\n"), ";\n")
				if !strings.HasSuffix(declaration, "[(derived) = true]") && !strings.HasSuffix(declaration, "[(no_update) = true]") {
					t.Errorf("%s:%d: a field that is output only needs the option derived or no_update", file, i+1)
				}
			}
		}
	}
}

// The client and the command line go by these fields, and not by the names of calls.
func TestCallsOfOneKindHaveTheSameFields(t *testing.T) {
	numbers := map[protoreflect.Name]protoreflect.FieldNumber{
		"tenant": 101, "space": 102, "request_id": 103, "consistency": 104, "min_revision": 105, "page_size": 106, "page_token": 107,
		"comment": 108,
	}
	byVerb := map[string][]protoreflect.Name{
		"Get":    {"consistency", "min_revision"},
		"List":   {"consistency", "min_revision", "page_size", "page_token"},
		"Create": {"request_id"},
		"Update": {"request_id", "if_revision", "update_mask"},
		"Delete": {"request_id", "if_revision"},
	}
	verb := regexp.MustCompile(`^[A-Z][a-z]+`)
	for _, file := range []protoreflect.FileDescriptor{allotv1.File_allot_v1_ipam_proto, allotv1.File_allot_v1_cluster_proto,
		allotv1.File_allot_v1_auth_proto} {
		methods := file.Services().Get(0).Methods()
		for i := range methods.Len() {
			method := methods.Get(i)
			name, request, response := string(method.Name()), method.Input().Fields(), method.Output().Fields()
			for _, field := range byVerb[verb.FindString(name)] {
				if request.ByName(field) == nil && name != "GetIdentity" { // It reads no records.
					t.Errorf("%s takes no %s", name, field)
				}
			}
			for field, number := range numbers {
				if f := request.ByName(field); f != nil && f.Message() == nil && f.Number() != number {
					t.Errorf("%s has number %d, and elsewhere %d", f.FullName(), f.Number(), number)
				}
			}
			if header := response.ByNumber(1); header == nil || header.Name() != "header" {
				t.Errorf("the response of %s does not begin with a header", name)
			}
			if (request.ByName("page_token") == nil) != (response.ByName("next_page_token") == nil) {
				t.Errorf("%s has one of page_token and next_page_token without the other", name)
			}
			options, _ := method.Options().(*descriptorpb.MethodOptions)
			if request.ByName("min_revision") != nil && options.GetIdempotencyLevel() != descriptorpb.MethodOptions_NO_SIDE_EFFECTS {
				t.Errorf("%s is a read, but does not work by GET", name)
			}
		}
	}
}
