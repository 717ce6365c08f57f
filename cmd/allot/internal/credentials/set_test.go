package credentials

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newDirectory has the credentials of n1 and n2, which last a day.
func newDirectory(t *testing.T) directory {
	t.Helper()
	d := directory{path: t.TempDir(), lifetime: day, report: io.Discard}
	must(t, d.create([]node{{name: "n1", hosts: []string{"n1.example.net", "192.0.2.1"}}, {name: "n2"}}))
	return d
}

func open(t *testing.T, d directory, name string, log io.Writer) *Set {
	t.Helper()
	s, err := Open(In(d.join(name)), slog.New(slog.NewTextHandler(log, nil)))
	must(t, err)
	return s
}

// pollUntilTaken polls often enough for a change to be taken.
func pollUntilTaken(s *Set) {
	s.poll()
	s.poll()
}

// shakeHands returns what each side made of a handshake.
func shakeHands(t *testing.T, server, client *tls.Config) (serverErr, clientErr error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	out, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer out.Close()
	in, err := listener.Accept()
	must(t, err)
	defer in.Close()
	served := make(chan error, 1)
	go func() { served <- tls.Server(in, server).Handshake() }()
	clientErr = tls.Client(out, client).Handshake()
	return <-served, clientErr
}

func TestOnlyANodesCertificateMakesAPeer(t *testing.T) {
	d := newDirectory(t)
	server, client := open(t, d, "n1", io.Discard).PeerTLS()
	// signed returns n2's key with a changed certificate from a directory's CA.
	signed := func(by directory, change func(*x509.Certificate)) []tls.Certificate {
		ca, _, err := by.readOriginals()
		must(t, err)
		pair := *open(t, d, "n2", io.Discard).APICertificate()
		template := *pair.Leaf
		change(&template)
		text, err := ca.sign(&template, template.PublicKey)
		must(t, err)
		chain, err := parseCertificates(text)
		must(t, err)
		return []tls.Certificate{{Certificate: [][]byte{chain[0].Raw}, PrivateKey: pair.PrivateKey}}
	}
	same := func(*x509.Certificate) {}
	for name, c := range map[string]struct {
		certificates []tls.Certificate
		maxVersion   uint16
		accepted     bool
	}{
		"a node":         {certificates: signed(d, same), accepted: true},
		"no certificate": {},
		"TLS 1.2":        {certificates: signed(d, same), maxVersion: tls.VersionTLS12},
		"another CA":     {certificates: signed(newDirectory(t), same)},
		"another name":   {certificates: signed(d, func(c *x509.Certificate) { c.DNSNames = []string{"localhost"} })},
		"a wildcard":     {certificates: signed(d, func(c *x509.Certificate) { c.DNSNames = []string{"*.allot.internal"} })},
		"expired":        {certificates: signed(d, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })},
		"another use": {certificates: signed(d, func(c *x509.Certificate) {
			c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning}
		})},
	} {
		peer := &tls.Config{Certificates: c.certificates, MaxVersion: c.maxVersion, InsecureSkipVerify: true}
		if err, _ := shakeHands(t, server, peer); (err == nil) != c.accepted {
			t.Errorf("%s, calling: got %v", name, err)
		}
		if _, err := shakeHands(t, peer, client); (err == nil) != c.accepted {
			t.Errorf("%s, called: got %v", name, err)
		}
	}
}

func TestABadFileKeepsTheLastGoodOneAndIsLoggedOnce(t *testing.T) {
	d, other := newDirectory(t), newDirectory(t)
	var log bytes.Buffer
	s := open(t, d, "n1", &log)
	identity, digest := s.node.Load(), s.admin.Load()
	for _, name := range []string{caFile, certFile, keyFile, adminDigestFile} {
		path := d.join("n1", name)
		good, err := os.ReadFile(path)
		must(t, err)
		foreign, err := os.ReadFile(other.join("n1", name))
		must(t, err)
		damages := map[string][]byte{"missing": nil, "empty": {}, "half": good[:len(good)/2]}
		if name != adminDigestFile {
			damages["foreign"] = foreign
		}
		if name == caFile {
			damages["half a second CA"] = append(bytes.Clone(good), foreign[:200]...)
			damages["the start of one"] = append(bytes.Clone(good), "---"...)
		}
		for damage, text := range damages {
			log.Reset()
			if must(t, os.Remove(path)); text != nil {
				must(t, os.WriteFile(path, text, 0o600))
			}
			pollUntilTaken(s)
			pollUntilTaken(s)
			if s.node.Load() != identity || s.admin.Load() != digest || !s.isFailing() ||
				strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), path) {
				t.Fatalf("%s, %s: failing is %v, and the log has:\n%s", name, damage, s.isFailing(), &log)
			}
			must(t, os.WriteFile(path, good, 0o600))
			if pollUntilTaken(s); s.isFailing() {
				t.Fatalf("%s, %s: still failing after the repair", name, damage)
			}
		}
	}
}

func TestARenewalIsTakenOnceItStopsChanging(t *testing.T) {
	d := newDirectory(t)
	files := In(d.join("n2"))
	files.APICert, files.APIKey = d.join("n1", certFile), d.join("n1", keyFile)
	s, err := Open(files, slog.New(slog.DiscardHandler))
	must(t, err)
	before := s.APICertificate()
	oldDigest, _ := s.AdminDigest()
	d.lifetime = 10 * day
	must(t, d.renew(nil, true))
	if s.poll(); s.APICertificate() != before {
		t.Error("a change was taken at first sight")
	}
	s.poll()
	after, err := s.APITLS().GetCertificate(nil)
	must(t, err)
	if digest, _ := s.AdminDigest(); digest == oldDigest || time.Until(after.Leaf.NotAfter) < 9*day {
		t.Errorf("the digest is %x, and the certificate ends at %v", digest, after.Leaf.NotAfter)
	}
	for _, host := range []string{"n1.example.net", "192.0.2.1", "localhost", "127.0.0.1", "::1"} {
		must(t, after.Leaf.VerifyHostname(host))
	}
}

func TestAnExpiredCertificateIsRefusedAndRenewedUpToTheCAsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDirectory(t)
		time.Sleep(caLifetime - day)
		if _, err := Open(In(d.join("n1")), nil); err == nil || !strings.Contains(err.Error(), "renew it") {
			t.Errorf("got %v", err)
		}
		d.lifetime = 100 * day
		must(t, d.renew([]string{"n1"}, false))
		if id := open(t, d, "n1", io.Discard).node.Load(); !id.certificate.Leaf.NotAfter.Equal(id.issuerEnd) {
			t.Errorf("it ends at %v, and its CA at %v", id.certificate.Leaf.NotAfter, id.issuerEnd)
		}
		time.Sleep(2 * day)
		if d.renew(nil, false) == nil {
			t.Error("an expired CA signed")
		}
	})
}
