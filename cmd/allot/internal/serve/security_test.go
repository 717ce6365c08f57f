package serve

import (
	"bytes"
	"encoding/base64"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
	"github.com/allot-ipam/allot/rpc/limit"
	"github.com/allot-ipam/allot/rpc/secret"
)

// configure takes "allot serve" as far as it goes without opening a port.
func configure(t *testing.T, args ...string) (*options, error) {
	t.Helper()
	o := new(options)
	cmd := o.command("test")
	cmd.SetErr(io.Discard)
	if err := cmd.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	if err := cmd.ValidateArgs(nil); err != nil {
		t.Fatal(err)
	}
	return o, o.configure(t.Context(), cmd)
}

// inCredentials moves to a directory that has the credentials of n1 and n2.
func inCredentials(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv(gossipKeyVariable, "")
	cmd := credentials.Command()
	cmd.SetOut(io.Discard)
	cmd.SetArgs([]string{"create", ".", "--node", "n1=192.0.2.1", "--node", "n2=192.0.2.2"})
	if err := cmd.Execute(); err != nil {
		t.Fatal(err)
	}
}

func TestWhatEachPortNeedsOffLoopback(t *testing.T) {
	inCredentials(t)
	const (
		apiTLS  = " --api-cert n1/node.pem --api-key n1/node-key.pem"
		peerTLS = " --node-ca ca.pem --node-cert n1/node.pem --node-key n1/node-key.pem"
		admin   = " --admin-digest-file admin.sha256"
		key     = " --gossip-key-file gossip.key"
	)
	for _, c := range []struct{ args, refusal string }{
		{args: "--credentials n1 --api :7420 --raft :7421 --gossip :7422"},
		{args: "--api :7420" + apiTLS + admin},
		{args: "--api :7420" + peerTLS + admin},
		{args: "--raft :7421" + peerTLS},
		{args: "--gossip :7422" + key},
		{args: "--advertise-api localhost:80 --advertise-raft [::1]:81 --advertise-gossip 127.0.0.2:82"},
		{args: "--advertise-raft 192.0.2.1:7421 --insecure"},
		{args: "--api :7420" + apiTLS + key, refusal: "has no authentication"},
		{args: "--api :7420" + admin + key, refusal: "has no TLS:"},
		{args: "--raft :7421" + apiTLS + admin + key, refusal: "--raft :7421 is not a loopback"},
		{args: "--gossip :7422" + peerTLS + admin, refusal: "has no key"},
		{args: "--credentials n1 --pprof :6060", refusal: "--pprof :6060 is not a loopback"},
		{args: "--advertise-api https://n1.example.net", refusal: "--advertise-api n1.example.net is not a loopback"},
		{args: "--advertise-raft 192.0.2.1:7421" + key, refusal: "--advertise-raft 192.0.2.1 is not a loopback"},
		{args: "--advertise-gossip 192.0.2.1:7422" + peerTLS, refusal: "--advertise-gossip 192.0.2.1 is not a loopback"},
		{args: "--credentials n1 --advertise-api http://192.0.2.1:7420", refusal: "write https"},
	} {
		_, err := configure(t, strings.Fields(c.args)...)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestBadCredentialsStopTheNodeAndAreNotRepeated(t *testing.T) {
	inCredentials(t)
	token, key := secret.New(), base64.StdEncoding.EncodeToString([]byte("0123456789abcdef"))
	for args, want := range map[string]string{
		"--credentials .": "one node's directory",
		"--credentials n1 --node-key n2/node-key.pem":      "is not the key of",
		"--credentials n1 --admin-digest-file admin.token": "this is a token",
		"--credentials n1 --gossip-key-file admin.token":   "gossip key 1 is malformed",
		"--credentials n1 --node-ca ca-key.pem":            "no PEM certificate",
		"--node-cert n1/node.pem":                          "give all three",
		"--api-key n1/node-key.pem":                        "give both",
		"--admin-digest-file " + token:                     "looks like a secret",
		"--gossip-key-file " + key:                         "looks like a secret",
		"--oidc-audience allot":                            "--oidc-issuer",
		"--keystone-user allot":                            "--keystone-url",
	} {
		_, err := configure(t, strings.Fields(args)...)
		if err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), secret.Prefix) || strings.Contains(err.Error(), key) {
			t.Errorf("%s: got %v, want %q and no secret", args, err, want)
		}
	}
	if err := os.Remove("n1/admin.sha256"); err != nil {
		t.Fatal(err)
	}
	if _, err := configure(t, "--credentials", "n1"); err == nil {
		t.Error("a missing digest turned authentication off")
	}
}

func TestATypedFlagThatWouldDoNothingIsRefused(t *testing.T) {
	for _, args := range []string{
		"--oidc-role-map ops=cluster-admin", "--oidc-ca-file ca.pem", "--keystone-cache 5s", "--keystone-project service",
		"--oidc-tenant-claim team --oidc-audience allot --oidc-tenant red",
		"--keystone-project-domain Acme --keystone-user allot",
		"--keystone-user-domain Acme --keystone-application-credential a",
		"--keystone-admin-project p1 --keystone-user allot --keystone-admin-role=",
	} {
		words := strings.Fields(args)
		if _, err := configure(t, words...); err == nil || !strings.Contains(err.Error(), words[0]+" does nothing") {
			t.Errorf("%s: got %v", args, err)
		}
	}
	t.Chdir(t.TempDir())
	if err := os.WriteFile("allot.yml", []byte("keystone-cache: 5s\noidc-audience: allot\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := configure(t, "--config", "allot.yml", "--oidc-audience="); err != nil {
		t.Errorf("with idle settings in a file: %v", err)
	}
}

func TestPartsOverrideTheDirectory(t *testing.T) {
	inCredentials(t)
	keys := [][]byte{bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 16)}
	t.Setenv(gossipKeyVariable, base64.StdEncoding.EncodeToString(keys[0])+","+base64.StdEncoding.EncodeToString(keys[1]))
	o, err := configure(t, strings.Fields(
		"--credentials n1 --api-cert n2/node.pem --api-key n2/node-key.pem --advertise-api 192.0.2.2:7420")...)
	if err != nil {
		t.Fatal(err)
	}
	if name := o.security.credentials.APICertificate().Leaf.Subject.CommonName; name != "n2" || o.node.APIAddr != "https://192.0.2.2:7420" {
		t.Errorf("the API is at %s with the certificate of %s", o.node.APIAddr, name)
	}
	if !slices.EqualFunc(o.security.gossipKeys, keys, bytes.Equal) {
		t.Errorf("the gossip keys are %v", o.security.gossipKeys)
	}
	if _, err := configure(t, "--gossip-key-file", "gossip.key"); err == nil || !strings.Contains(err.Error(), "keep one") {
		t.Errorf("with two sources of keys: got %v", err)
	}
}

func TestLimitFlags(t *testing.T) {
	o, err := configure(t, strings.Fields(
		"--limit-tenant-rate 1 --limit-calls 2 --limit-streams 3 --limit-memory 64 --limit-connections 5")...)
	if want := (limit.Config{TenantRate: 1, Calls: 2, Streams: 3, Bytes: 64 << 20, Connections: 5}); err != nil || o.limits != want {
		t.Errorf("got %+v, %v", o.limits, err)
	}
	if o, err := configure(t); err != nil || o.limits != limit.Defaults {
		t.Errorf("by default: got %+v, %v", o.limits, err)
	}
	for _, arg := range []string{"--limit-calls=0", "--limit-streams=-1", "--limit-memory=9000000000000"} {
		if _, err := configure(t, arg); err == nil || !strings.Contains(err.Error(), "out of range") {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}
