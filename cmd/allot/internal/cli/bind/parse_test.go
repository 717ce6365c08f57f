package bind

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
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
		request := dynamicpb.NewMessage(schema.Messages().Get(0))
		cmd := Command(request, Spec{Use: "lease"}, func(string) cobra.CompletionFunc { return nil })
		got := time.Duration(refused)
		if cmd.Flags().Set("ttl", text) == nil {
			got = request.Get(FieldOf(request, "ttl")).Message().Interface().(*durationpb.Duration).AsDuration()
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
		if got := value.(*durationpb.Duration).AsDuration(); got < 0 || goErr == nil && got != want {
			t.Fatalf("%q became %v", text, got)
		}
	})
}

func TestFormatDuration(t *testing.T) {
	for _, text := range []string{"0s", "500ms", "1m30s", "2h", "90d", "1d1h1m1.5s"} {
		value, err := parseDuration(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := render.Cell(value); got != text {
			t.Errorf("%s is shown as %s", text, got)
		}
	}
}

func TestParseTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // whose clock starts in 2000
		const moment = "2026-03-01T14:30:00Z"
		for text, want := range map[string]string{
			moment: moment, "2026-03-01t14:30:00.25z": moment, "2026-03-01 15:30+01:00": moment, "2026-03-01 09:30:00 -0500": moment,
			"2026-03-01 14:30:00 UTC": moment, "2026-03-01 16:30:00+02": moment, "1d2h ago": "1999-12-30T22:00:00Z",
			"2026-03-01 14:30": "no time zone", "2026-03-01 14:30 CET": "give a time", "01/03/2026": "give a time",
			"2026-02-30T00:00Z": "give a time", "": "give a time", "long ago": "give a duration",
		} {
			value, err := parseTime(text)
			got := fmt.Sprint(err)
			if err == nil {
				got = render.Cell(value)
			}
			if !strings.Contains(got, want) {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	})
}
