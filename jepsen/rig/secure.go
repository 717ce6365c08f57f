package rig

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/allot-ipam/allot/rpc/client"
)

// Secure runs "allot credentials create" for the first count nodes. They then speak
// TLS and ask for tokens, and the rig calls them as the first admin. Call it before Add.
func (c *Cluster) Secure(ctx context.Context, count int) error {
	dir := filepath.Join(c.config.Dir, "credentials")
	args := []string{"credentials", "create", dir}
	for number := 1; number <= count; number++ {
		args = append(args, "--node", nodeName(number)+"="+c.config.Host(number))
	}
	cmd := exec.CommandContext(ctx, c.config.Binary, args...)
	cmd.Env = Environ()
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("create credentials: %w\n%s", err, output)
	}
	c.credentials = dir
	if err := c.admin.LoadCredentials(filepath.Join(dir, "ca.pem"), ""); err != nil {
		return err
	}
	c.admin.Token, err = client.ReadToken(filepath.Join(dir, "admin.token"))
	return err
}

// Access returns the TLS and Token of a cluster admin, which are empty without Secure.
func (c *Cluster) Access() client.Config { return c.admin }

// Authority returns the certificate that signs the nodes' own, as PEM. It needs Secure.
func (c *Cluster) Authority() (string, error) {
	pem, err := os.ReadFile(filepath.Join(c.credentials, "ca.pem"))
	return string(pem), err
}

// NewAdmin returns a retrying client of all the present nodes, with [Cluster.Access]. The caller must Close it.
func (c *Cluster) NewAdmin() (*client.Client, error) {
	config := c.admin
	for _, node := range c.Nodes() {
		config.Endpoints = append(config.Endpoints, node.URL)
	}
	return client.New(config)
}

// bearer adds a token, if there is one, to every request.
type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if b.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+b.token)
	}
	return b.next.RoundTrip(request)
}
