//go:build integration

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestIntegrationGrpcurl(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	api := f.Nodes()[0].API
	// It is given no schema, so every call also rests on reflection.
	call := func(method, body string) []string { return []string{"-plaintext", "-d", body, api, method} }
	grpcurl := func(args ...string) string { t.Helper(); return f.succeed("grpcurl", args...) }

	f.wantText(grpcurl("-plaintext", api, "list"), "allot.v1.IpamService", "allot.v1.ClusterService")
	f.wantText(grpcurl("-plaintext", api, "describe", "allot.v1.AllocateRequest"), "string owner = 1")
	f.wantText(grpcurl(call("grpc.health.v1.Health/Check", `{}`)...), `"SERVING"`)
	f.wantText(grpcurl(call("grpc.health.v1.Health/Check", `{"service": "allot.v1.IpamService"}`)...), `"SERVING"`)

	grpcurl(call("allot.v1.IpamService/CreateSubnet", `{"subnet": {"name": "web", "cidr": "192.0.2.0/30"}}`)...)
	f.wantText(grpcurl(call("allot.v1.IpamService/Allocate", `{"subnet": "web", "owner": "a"}`)...), `"192.0.2.2"`, `"created": true`)
	refusal, err := f.run("grpcurl", call("allot.v1.IpamService/Allocate", `{"subnet": "web", "owner": "b"}`)...)
	if err == nil {
		t.Error("a full subnet gave an address")
	}
	f.wantText(refusal, "ResourceExhausted", "allot.v1.ErrorDetail", "SUBNET_FULL")
	f.wantEverywhere(holders{"192.0.2.2": "a"})
}

func TestIntegrationCurl(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	node := f.Nodes()[0]
	service := node.URL + "/allot.v1.IpamService/"
	curl := func(args ...string) string {
		t.Helper()
		return f.succeed("curl", slices.Concat([]string{"-sS", "--noproxy", "*", "-w", "\nHTTP/%{http_version} %{http_code}"}, args)...)
	}
	post := func(method, body string, more ...string) string {
		t.Helper()
		return curl(append(more, "-H", "Content-Type: application/json", "-d", body, service+method)...)
	}
	get := func(method, message string) string {
		t.Helper()
		return curl("-G", "-d", "encoding=json", "--data-urlencode", "message="+message, service+method)
	}

	f.wantText(curl(node.URL+"/healthz"), "HTTP/1.1 200")
	f.wantText(curl(node.URL+"/readyz"), "HTTP/1.1 200")
	f.wantText(post("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`), "HTTP/1.1 200")
	f.wantText(post("Allocate", `{"subnet": "web", "owner": "a"}`), "HTTP/1.1 200", `"10.0.0.2"`)
	f.wantText(post("Allocate", `{"subnet": "web", "owner": "b"}`, "--http2-prior-knowledge"), "HTTP/2 200", `"10.0.0.3"`)
	const typo = "adress" //nolint:misspell // the typo is the input
	f.wantText(post("Allocate", `{"subnet": "web", "owner": "c", "`+typo+`": "10.0.0.9"}`), "HTTP/1.1 400", "invalid_argument", typo)

	f.wantText(get("Lookup", `{"address": "10.0.0.3"}`), "HTTP/1.1 200", `"b"`)
	f.wantText(get("Lookup", `{"address": "10.0.0.9"}`), "HTTP/1.1 404", "not_found")
	f.wantText(get("Allocate", `{"subnet": "web", "owner": "d"}`), "HTTP/1.1 405")
	f.wantEverywhere(holders{"10.0.0.2": "a", "10.0.0.3": "b"})
}

func TestIntegrationTheManualsCurlExamplesWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	d := f.startDev(os.Getenv("PATH"), f.binary, "dev", "--nodes", "1")
	for _, page := range []string{"README.md", "docs/api.md"} {
		text, err := os.ReadFile(filepath.Join(repositoryRoot, page))
		f.must(err)
		examples := regexp.MustCompile(`(?m)^curl .*http://127.0.0.1:7420/(.*\\\n)*.*`).FindAllString(string(text), -1)
		if examples == nil {
			t.Errorf("%s has no example", page)
		}
		for _, example := range examples {
			d.commands = []string{strings.ReplaceAll(example, "http://127.0.0.1:7420", d.urls[0])}
			f.wantText(d.paste(true), `"10.0.0.2"`, `"vm-1"`)
		}
	}
}

func TestIntegrationDevPrintsACurlLineThatWorks(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	d := f.startDev(os.Getenv("PATH"), f.binary, "dev")
	f.wantText(d.paste(true), `"10.0.0.2"`, `"vm-1"`)
	f.wantText(d.paste(false), "10.0.0.3")
}
