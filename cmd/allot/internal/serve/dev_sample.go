package serve

import (
	"context"
	"fmt"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	sampleSubnet    = "web"
	sampleCIDR      = "10.0.0.0/24"
	sampleBlock     = "corp"
	sampleBlockCIDR = "10.0.0.0/8"
	sampleNetwork   = "prod"
	formTimeout     = time.Minute
)

var sampleRegions = []string{"ams", "sfo", "sin", "gru", "jnb", "syd", "nrt", "bom", "iad"}

// prepare returns once every node is a ready voter that has the sample plan.
func prepare(ctx context.Context, nodes, regions []*instance) error {
	ctx, cancel := context.WithTimeout(ctx, formTimeout)
	defer cancel()
	api, err := awaitCluster(ctx, nodes...)
	if err != nil {
		return err
	}
	defer api.Close()
	if len(regions) == 0 {
		_, err = api.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: sampleSubnet, Cidr: sampleCIDR}})
	} else {
		_, err = api.CreateBlock(ctx,
			&allotv1.CreateBlockRequest{Block: &allotv1.Block{Name: sampleBlock, Cidrs: []string{sampleBlockCIDR}}})
	}
	if err != nil {
		return fmt.Errorf("create the sample plan: %w", err)
	}
	for _, in := range regions {
		if err := addRegion(ctx, api, nodes, in); err != nil {
			return fmt.Errorf("set up region %s: %w", in.node.Name(), err)
		}
	}
	for _, in := range nodes {
		if err := in.node.ReadLinearizable(ctx); err != nil {
			return fmt.Errorf("wait for the sample plan on %s: %w", in.node.Name(), err)
		}
	}
	return nil
}

// awaitCluster returns a client of the first node, once all are ready voters.
func awaitCluster(ctx context.Context, nodes ...*instance) (*client.Client, error) {
	for _, in := range nodes {
		for !in.node.Ready() || countVoters(in.node.Status(ctx)) < len(nodes) {
			if wait.Sleep(ctx, 10*time.Millisecond) != nil {
				return nil, fmt.Errorf("node %s was not ready within %v: run with --log-level debug to see why", in.node.Name(),
					formTimeout)
			}
		}
	}
	return client.New(client.Config{Endpoints: []string{nodes[0].url}})
}

func countVoters(status cluster.Status) int {
	voters := 0
	for _, member := range status.Members {
		if member.Voter {
			voters++
		}
	}
	return voters
}

// addRegion takes an operator's steps, with prefixes so small that growth is soon seen.
func addRegion(ctx context.Context, global *client.Client, parents []*instance, in *instance) error {
	name := in.node.Name()
	own, err := awaitCluster(ctx, in)
	if err != nil {
		return err
	}
	defer own.Close()
	block := &allotv1.Block{Name: name, Parent: sampleBlock, PrefixLength: 12}
	if _, err := global.CreateBlock(ctx, &allotv1.CreateBlockRequest{Block: block}); err != nil {
		return err
	}
	made, err := global.CreateRegion(ctx, &allotv1.CreateRegionRequest{
		Region: &allotv1.Region{Name: name, Blocks: []string{name}, Urls: []string{in.url}},
	})
	if err != nil {
		return err
	}
	join := &allotv1.JoinRegionRequest{Token: made.GetSecret(), GrowBy: 22}
	for _, parent := range parents {
		join.Urls = append(join.Urls, parent.url)
	}
	if _, err := own.JoinRegion(ctx, join); err != nil {
		return err
	}
	_, err = own.CreateNetwork(ctx, &allotv1.CreateNetworkRequest{Network: &allotv1.Network{
		Name:       sampleNetwork,
		Ipv4Growth: &allotv1.NetworkGrowth{GrowFrom: name, GrowBy: 24, KeepFree: "64", GrowLabels: map[string]string{"region": name}},
	}})
	return err
}
