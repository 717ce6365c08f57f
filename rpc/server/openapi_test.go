package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// spec is docs/openapi.yaml, or a part of it.
type spec = map[string]any

func readSpec(t *testing.T) spec {
	t.Helper()
	text, err := os.ReadFile("../../docs/openapi.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var document spec
	if err := yaml.Unmarshal(text, &document); err != nil {
		t.Fatal(err)
	}
	return document
}

// descend follows keys, and any references on the way. It returns nil if one is missing.
func descend(document, from spec, keys ...string) spec {
	if ref, ok := from["$ref"].(string); ok {
		from = descend(document, document, strings.Split(ref, "/")[1:]...)
	}
	if len(keys) == 0 {
		return from
	}
	next, _ := from[keys[0]].(spec)
	return descend(document, next, keys[1:]...)
}

func bodySchema(document spec, method string, keys ...string) spec {
	return descend(document, document, slices.Concat(
		[]string{"paths", "/allot.v1." + method, "post"}, keys, []string{"content", "application/json", "schema"})...)
}

// fits checks a JSON value against a schema. Unlike JSON Schema, it refuses a property that is not described.
func fits(document, schema spec, value any) (err error) {
	schema = descend(document, schema)
	var ok bool
	switch value := value.(type) {
	case bool:
		ok = schema["type"] == "boolean"
	case float64:
		ok = schema["type"] == "number" || schema["type"] == "integer" && value == math.Trunc(value)
	case string:
		pattern, _ := schema["pattern"].(string)
		enum, _ := schema["enum"].([]any)
		_, notTime := time.Parse(time.RFC3339, value)
		ok = schema["type"] == "string" && regexp.MustCompile(pattern).MatchString(value) &&
			(enum == nil || slices.Contains(enum, any(value))) && (schema["format"] != "date-time" || notTime == nil)
	case []any:
		ok = schema["type"] == "array"
		for _, item := range value {
			err = errors.Join(err, fits(document, descend(document, schema, "items"), item))
		}
	case map[string]any:
		ok = schema["type"] == "object"
		for name, item := range value {
			property := descend(document, schema, "properties", name)
			if property == nil {
				property = descend(document, schema, "additionalProperties")
			}
			if misfit := fits(document, property, item); misfit != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, misfit))
			}
		}
	}
	if !ok {
		return fmt.Errorf("%#v does not fit %v", value, schema)
	}
	return err
}

func TestOpenAPIHasEveryUnaryCall(t *testing.T) {
	document := readSpec(t)
	var unary []string
	protoregistry.GlobalFiles.RangeFilesByPackage("allot.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				if method := service.Methods().Get(j); !method.IsStreamingServer() {
					unary = append(unary, fmt.Sprintf("/%s/%s", service.FullName(), method.Name()))
				}
			}
		}
		return true
	})
	slices.Sort(unary)
	if paths := slices.Sorted(maps.Keys(descend(document, document, "paths"))); len(paths) == 0 || !slices.Equal(paths, unary) {
		t.Errorf("run \"make generate\": the paths are\n%v, but the unary calls are\n%v", paths, unary)
	}
}

func TestOpenAPIDescribesWhatANodeSends(t *testing.T) {
	document, node := readSpec(t), startNode(t)
	// exchange reports whether the call succeeded.
	exchange := func(method, request string) bool {
		t.Helper()
		var sent any
		if err := json.Unmarshal([]byte(request), &sent); err != nil {
			t.Fatal(err)
		}
		if err := fits(document, bodySchema(document, method, "requestBody"), sent); err != nil {
			t.Errorf("the request of %s: %v", method, err)
		}
		r, status := node.call(method, "%s", request), "200"
		if body, _ := r.body.(map[string]any); body["header"] == nil {
			status = "default"
		}
		if err := fits(document, bodySchema(document, method, "responses", status), r.body); err != nil {
			t.Errorf("the reply of %s: %v", method, err)
		}
		return status == "200"
	}
	for _, call := range [][2]string{
		{"CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24", "labels": {"site": "ams"}}}`},
		{"UpdateSubnet", `{"subnet": {"name": "web", "draining": false}, "updateMask": "draining"}`},
		{"Allocate", `{"subnet": "web", "owner": "vm-1", "ttl": "3600s"}`},
		{"Lookup", `{"address": "10.0.0.2", "minRevision": "1", "consistency": "CONSISTENCY_LINEARIZABLE"}`},
		{"ListSubnets", `{"pageSize": 10}`},
		{"Batch", `{"operations": [{"lookup": {"address": "10.0.0.2"}}, {"allocate": {"subnet": "none", "owner": "vm-2"}}]}`},
	} {
		if !exchange("IpamService/"+call[0], call[1]) {
			t.Errorf("%s failed", call[0])
		}
	}
	// An empty request gets a reply from some calls, and an error from most.
	outcomes := map[bool]int{}
	for _, path := range slices.Sorted(maps.Keys(descend(document, document, "paths"))) {
		outcomes[exchange(strings.TrimPrefix(path, "/allot.v1."), "{}")]++
	}
	if outcomes[true] == 0 || outcomes[false] == 0 {
		t.Errorf("want both replies and errors, got %v", outcomes)
	}

	for _, wrong := range []spec{{"revision": 1.0}, {"revision": "one"}, {"cluster_id": "c"}} {
		if fits(document, descend(document, document, "components", "schemas", "ResponseHeader"), wrong) == nil {
			t.Errorf("%v passes for a header", wrong)
		}
	}
}
