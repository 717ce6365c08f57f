package cli

import (
	"testing"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/durationpb"
)

func TestDurationFlag(t *testing.T) {
	file := &descriptorpb.FileDescriptorProto{}
	if err := prototext.Unmarshal([]byte(`name: "lease.proto" syntax: "proto3" dependency: "google/protobuf/duration.proto"
		message_type { name: "Request" field { name: "ttl" number: 1 type_name: ".google.protobuf.Duration" } }`), file); err != nil {
		t.Fatal(err)
	}
	schema, err := protodesc.NewFile(file, protoregistry.GlobalFiles)
	if err != nil {
		t.Fatal(err)
	}
	const day, refused = 24 * time.Hour, -1
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, "7d": 7 * day, "1.5d": 36 * time.Hour,
		"1d12h": 36 * time.Hour, "106751d": 106751 * day,
		"": refused, "5": refused, "d": refused, "-1h": refused, "-1d": refused, "1d-1h": refused, "1h1d": refused,
		"1d1d": refused, "1w": refused, "106752d": refused, "106751d24h": refused, "99999999999999999999d": refused,
	} {
		cmd, request := &cobra.Command{}, dynamicpb.NewMessage(schema.Messages().Get(0))
		bindRequest(cmd, request, spec{use: "lease"})
		got := time.Duration(refused)
		if cmd.Flags().Set("ttl", text) == nil {
			got = request.Get(fieldOf(request, "ttl")).Message().Interface().(*durationpb.Duration).AsDuration()
		}
		if got != want {
			t.Errorf("--ttl %q: got %v, want %v", text, got, want)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"90s", "1.5d", "106751d23h", "-1h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := parseDuration(text)
		want, goErr := time.ParseDuration(text)
		if err != nil {
			if goErr == nil && text[0] != '-' && text[0] != '+' {
				t.Fatalf("%q is a Go duration, but: %v", text, err)
			}
			return
		}
		if got := value.Message().Interface().(*durationpb.Duration).AsDuration(); got < 0 || goErr == nil && got != want {
			t.Fatalf("%q became %v", text, got)
		}
	})
}
