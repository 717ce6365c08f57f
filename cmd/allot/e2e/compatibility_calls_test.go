package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// releasedCall is a line of a release's calls.txt. It is sent as JSON, as a program of that time would.
type releasedCall struct {
	method protoreflect.MethodDescriptor
	body   string
}

func (c releasedCall) name() string   { return string(c.method.Name()) }
func (c releasedCall) String() string { return c.name() + " " + c.body }

func (c releasedCall) isRead() bool {
	options, _ := c.method.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}

func apiMethods() map[string]protoreflect.MethodDescriptor {
	methods := map[string]protoreflect.MethodDescriptor{}
	protoregistry.GlobalFiles.RangeFilesByPackage("allot.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			of := file.Services().Get(i).Methods()
			for j := range of.Len() {
				methods[string(of.Get(j).Name())] = of.Get(j)
			}
		}
		return true
	})
	return methods
}

func (f *fixture) releasedCalls(dir string) (calls []releasedCall) {
	f.t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "calls.txt"))
	f.must(err)
	methods := apiMethods()
	for line := range strings.Lines(string(text)) {
		if name, body, _ := strings.Cut(strings.TrimSpace(line), " "); name != "" && name != "#" {
			if methods[name] == nil {
				f.t.Fatalf("the released call %s is gone", name)
			}
			calls = append(calls, releasedCall{methods[name], body})
		}
	}
	return calls
}

// send returns a call's answer without its header.
func (f *fixture) send(node *rig.Node, c releasedCall, driverURL string) any {
	f.t.Helper()
	url := fmt.Sprintf("%s/%s/%s", node.URL, c.method.Parent().FullName(), c.name())
	request, err := http.NewRequestWithContext(f.ctx, http.MethodPost, url,
		strings.NewReader(strings.ReplaceAll(c.body, "$DRIVER", driverURL)))
	f.must(err)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	f.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	f.must(err)
	if response.StatusCode != http.StatusOK {
		f.t.Fatalf("%s: %s", c, body)
	}
	var answer map[string]any
	f.must(json.Unmarshal(body, &answer))
	delete(answer, "header")
	return answer
}

// answers makes the reads among calls.
func (f *fixture) answers(node *rig.Node, calls []releasedCall) map[string]any {
	f.t.Helper()
	all := map[string]any{}
	for _, c := range calls {
		if c.isRead() {
			all[c.String()] = f.send(node, c, "")
		}
	}
	return all
}

// startDriver returns the URL of a cluster that has the ranges which the calls leave to a driver.
func startDriver(t *testing.T) string {
	f := newFixture(t, 1)
	f.createSubnet("192.0.2.0/24", "")
	f.cli(f.Nodes()[0], "block", "create", "all", "172.16.0.0/12")
	return f.Nodes()[0].URL
}

// lacks lists where decoded JSON differs from what was released. It may have new fields, and
// those that are ignored need only be there.
func lacks(path string, got, released any, ignored ...string) (faults []string) {
	switch want := released.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for key, value := range want {
			if _, there := object[key]; !there || !slices.Contains(ignored, key) {
				faults = append(faults, lacks(path+"."+key, object[key], value, ignored...)...)
			}
		}
	case []any:
		list, _ := got.([]any)
		if len(list) != len(want) {
			return []string{fmt.Sprintf("%s has %d items, and had %d", path, len(list), len(want))}
		}
		for i := range want {
			faults = append(faults, lacks(fmt.Sprintf("%s[%d]", path, i), list[i], want[i], ignored...)...)
		}
	default:
		if got != want {
			return []string{fmt.Sprintf("%s is %v, and was %v", path, got, want)}
		}
	}
	return faults
}

func TestALossIsToldFromAnAddition(t *testing.T) {
	released := map[string]any{"list": []any{map[string]any{"a": "1", "time": "then"}}}
	for text, want := range map[string]int{
		`{"list": [{"a": "1", "time": "now", "new": 1}], "new": 1}`: 0,
		`{"list": [{"a": "2", "time": "now"}]}`:                     1,
		`{"list": [{"a": 1, "time": "now"}]}`:                       1,
		`{"list": [{}]}`:                                            2,
		`{"list": []}`:                                              1,
		`{}`:                                                        1,
	} {
		var got any
		if err := json.Unmarshal([]byte(text), &got); err != nil {
			t.Fatal(err)
		}
		if faults := lacks("", got, released, "time"); len(faults) != want {
			t.Errorf("%s: got %q, want %d faults", text, faults, want)
		}
	}
}
