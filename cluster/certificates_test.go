package cluster_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/clustertest"
)

// testCert is a node's certificate, which a test may change while the node runs.
type testCert struct {
	atomic.Pointer[tls.Certificate]
}

func newCert(t *testing.T, name string) *testCert {
	public, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		t.Fatal(err)
	}
	p := new(testCert)
	p.Store(&tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key})
	return p
}

func (p *testCert) copy() *testCert {
	twin := new(testCert)
	twin.Store(p.Load())
	return twin
}

// configure trusts any certificate: who is a node at all is the caller's business, not this package's.
func (p *testCert) configure(c *cluster.Config) {
	c.ServerTLS = &tls.Config{
		MinVersion: tls.VersionTLS13, ClientAuth: tls.RequireAnyClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.Load(), nil },
	}
	c.ClientTLS = &tls.Config{
		MinVersion: tls.VersionTLS13, InsecureSkipVerify: true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return p.Load(), nil },
	}
}

// tlsCluster is a cluster of three with TLS, whose n1 leads.
type tlsCluster struct {
	*testCluster
	t     *testing.T
	certs map[string]*testCert
}

func startTLS(t *testing.T, shared bool, options ...clustertest.Option) *tlsCluster {
	t.Helper()
	c := &tlsCluster{t: t, certs: map[string]*testCert{}}
	for _, name := range []string{"n1", "n2", "n3"} {
		if c.certs[name] = newCert(t, name); shared {
			c.certs[name] = c.certs["n1"].copy()
		}
	}
	c.testCluster = start(t, 3, append(options, func(config *cluster.Config) {
		if p := c.certs[config.Name]; p != nil {
			p.configure(config)
		}
	})...)
	return c
}

func firstRelease(c *cluster.Config) { c.PlayRelease(1) }

func secondRelease(c *cluster.Config) { c.PlayRelease(2) }

func (c *tlsCluster) upgrade(nodes ...*testNode) {
	for _, n := range nodes {
		c.Stop(n)
		n.Config.PlayRelease(2)
		c.Restart(n)
		clustertest.Await(c.t, n.Name()+" to be back", n.Ready)
	}
}

func (c *tlsCluster) awaitKeys(member string, count int) {
	c.t.Helper()
	for _, n := range c.Running() {
		clustertest.Await(c.t, "the keys of "+member, func() bool { return n.KeysOf(member) == count })
	}
}

func (c *tlsCluster) mustStayOut(name string, p *testCert, why string) {
	c.t.Helper()
	n := c.Add(named(name), p.configure, secondRelease)
	clustertest.Await(c.t, name+" to be judged", func() bool { return n.Err() != nil || n.ClusterID() != "" })
	if err := n.Err(); !errors.Is(err, cluster.ErrUnfit) || !strings.Contains(err.Error(), why) || n.ClusterID() != "" {
		c.t.Fatalf("%s stopped with %v in cluster %q, want it kept out with %q", name, err, n.ClusterID(), why)
	}
	c.Kill(n)
}

func (c *tlsCluster) mustJoin(name string, p *testCert, options ...clustertest.Option) *testNode {
	c.t.Helper()
	n := c.Add(append(options, named(name), p.configure, secondRelease)...)
	clustertest.Await(c.t, name+" to join", func() bool { return n.Err() != nil || n.Ready() })
	if err := n.Err(); err != nil {
		c.t.Fatal(err)
	}
	return n
}

// replace starts a blank node where old was.
func (c *tlsCluster) replace(old *testNode, p *testCert) *testNode {
	c.t.Helper()
	c.Kill(old)
	return c.mustJoin(old.Name(), p, func(config *cluster.Config) { config.RaftAddr = old.RaftAddr() })
}

func (c *tlsCluster) remove(n *testNode) {
	c.t.Helper()
	change(c.t, c.Nodes[0], cluster.Remove, n.Name())
	c.Kill(n)
}

func TestACertificateIsOneMember(t *testing.T) {
	t.Parallel()
	c := startTLS(t, false)
	for _, member := range []string{"n1", "n3"} {
		c.mustStayOut("twin", c.certs[member], "that of the member "+member)
	}
	c.Kill(c.Nodes[2])
	c.mustStayOut("twin", c.certs["n3"], "that of the member n3")
	c.replace(c.replace(c.Nodes[2], c.certs["n3"]), newCert(t, "n3"))
	c.mustStayOut("twin", c.certs["n3"], "that of the member n3")
	awaitVoters(t, c.Nodes[0], "n1", "n2", "n3")
}

func TestAMemberThatTakesUpAnothersCertificateIsStopped(t *testing.T) {
	t.Parallel()
	c := startTLS(t, false)
	own := c.certs["n3"].Swap(c.certs["n2"].Load())
	if err := awaitStop(t, c.Nodes[2]); !strings.Contains(err.Error(), "that of the member n2") {
		t.Fatal(err)
	}
	c.Kill(c.Nodes[2])
	c.certs["n3"].Store(own)
	c.Restart(c.Nodes[2])
	c.AwaitReady()
}

func TestAllCertificatesOfARemovedNodeAreRefusedUntilItIsAdmitted(t *testing.T) {
	t.Parallel()
	c := startTLS(t, false, noElections)
	first, second := c.certs["n3"].copy(), newCert(t, "renamed")
	c.certs["n3"].Store(second.Load())
	c.remove(c.Nodes[2])
	for _, name := range []string{"n3", "other"} {
		c.mustStayOut(name, first, `"allot cluster admit n3"`)
		c.mustStayOut(name, second, `"allot cluster admit n3"`)
	}
	// A new certificate needs no admitting, and does not lift the ban from the old ones.
	c.remove(c.mustJoin("n3", newCert(t, "n3")))
	c.mustStayOut("n3", second, `"allot cluster admit n3"`)

	mustRefuse(t, c.Nodes[1], cluster.Admit, "nobody", cluster.ReasonNoSuchMember, "nobody")
	for range 2 {
		if m := change(t, c.Nodes[1], cluster.Admit, "n3"); m.Name != "n3" {
			t.Fatalf("got %+v", m)
		}
	}
	back := c.mustJoin("other", second)
	c.mustStayOut("n3", second, "that of the member other")
	c.remove(back)
	c.mustStayOut("other", second, `"allot cluster admit other"`)
}

func TestEveryMemberRefusesARemovedCertificateInTheHandshake(t *testing.T) {
	t.Parallel()
	c := startTLS(t, false, noElections)
	c.remove(c.Nodes[2])
	c.AwaitReady()
	for _, member := range c.Running() {
		mustRead(t, member)
		for name, want := range map[string]string{"n3": "which was removed", "n4": ""} {
			p := c.certs[name]
			if p == nil {
				p = newCert(t, name)
			}
			var config cluster.Config
			p.configure(&config)
			err := member.SendHello(t.Context(), config.ClientTLS)
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s answered the certificate of %s with %v, want %q", member.Name(), name, err, want)
			}
		}
	}
}

func TestAMemberThatMissedAnAdmissionFollowsTheAdmittedNode(t *testing.T) {
	t.Parallel()
	c := startTLS(t, false, noElections)
	fourth := c.mustJoin("n4", newCert(t, "n4"))
	first, absent := c.Nodes[0], c.Nodes[1]
	c.remove(c.Nodes[2])
	mustRead(t, absent)
	mustSnapshot(t, absent) // so that it restarts knowing of the removal
	c.Stop(absent)
	change(t, first, cluster.Admit, "n3")
	c.mustJoin("n3", c.certs["n3"])
	change(t, first, cluster.Remove, fourth.Name())
	write(t, first, "missed")
	change(t, first, cluster.Transfer, "n3")
	c.Restart(absent)
	mustHave(t, "missed", absent)
}

func TestCertificatesAreLearnedAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	c := startTLS(t, false, firstRelease)
	c.Kill(c.Nodes[2])
	c.upgrade(c.Nodes[0], c.Nodes[1])
	mustRefuse(t, c.Nodes[1], cluster.Admit, "n3", cluster.ReasonUpgradeNeeded, "upgrade n3")
	c.awaitKeys("n1", 0)

	// It is down, so it goes with its key unknown.
	c.remove(c.Nodes[2])
	c.awaitKeys("n1", 1)
	c.mustStayOut("twin", c.certs["n2"], "that of the member n2")
	c.mustStayOut("other", c.certs["n3"], `"allot cluster admit n3"`)
	c.mustStayOut("n3", newCert(t, "any"), `"allot cluster admit n3"`)
	change(t, c.Nodes[0], cluster.Admit, "n3")
	c.mustJoin("n3", c.certs["n3"])
}

func TestMembersThatSharedACertificateBeforeAnUpgradeKeepRunning(t *testing.T) {
	t.Parallel()
	c := startTLS(t, true, firstRelease)
	c.upgrade(c.Nodes...)
	next := newCert(t, "all")
	for _, n := range c.Nodes {
		c.awaitKeys(n.Name(), 1)
		c.certs[n.Name()].Store(next.Load())
		c.awaitKeys(n.Name(), 2)
	}
	c.mustStayOut("n4", next, "credentials of its own")
	second := c.replace(c.Nodes[1], next)
	c.remove(c.Nodes[2])
	c.mustStayOut("n3", next, `"allot cluster admit n3"`)
	c.Stop(second)
	c.Restart(second)
	write(t, second, "still a member")
}

func TestARecoveryKeepsRemovedCertificatesOut(t *testing.T) {
	t.Parallel()
	c := startTLS(t, false)
	survivor := c.Nodes[0]
	c.remove(c.Nodes[2])
	c.Kill(c.Nodes[1])
	c.Kill(survivor)
	machine := newTickets()
	_, err := cluster.Recover(survivor.Config.DataDir, machine, func(cluster.Recovered) (io.WriterTo, error) {
		return machine.Snapshot(), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	c.Restart(survivor)
	c.mustStayOut("twin", c.certs["n1"], "that of the member n1")
	c.mustStayOut("n3", c.certs["n3"], `"allot cluster admit n3"`)
	c.mustJoin("n2", c.certs["n2"])
}
