package faults

import (
	"context"
	"fmt"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const callersToken = "traffic"

// CallerAccess returns how an ordinary caller reaches the nodes. On a secure testbed that is
// with a new token for the default tenant's admin, and every node has first been
// seen to refuse a caller who has none.
func (b *Testbed) CallerAccess(ctx context.Context) (client.Config, error) {
	access := b.cluster.Access()
	if access.Token == "" {
		return access, nil
	}
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	for _, node := range b.cluster.Nodes() {
		stranger, err := client.New(client.Config{Endpoints: []string{node.URL}, TLS: access.TLS})
		if err != nil {
			return access, err
		}
		_, err = stranger.Status(ctx, &allotv1.StatusRequest{})
		if stranger.Close(); client.Reason(err) != allotv1.ReasonCredentialRequired {
			return access, fmt.Errorf("%s should ask for a credential, but its answer was: %s", node.Name, fmt.Sprint(err))
		}
	}
	admin, err := b.cluster.NewAdmin()
	if err != nil {
		return access, err
	}
	defer admin.Close()
	created, err := admin.CreateToken(ctx, &allotv1.CreateTokenRequest{Name: callersToken, Role: allotv1.Role_ROLE_TENANT_ADMIN})
	return client.Config{TLS: access.TLS, Token: created.GetSecret()}, err
}
