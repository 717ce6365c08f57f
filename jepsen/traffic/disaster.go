package traffic

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	doomedCallers = 16
	// askedAfterRestore is how many addresses the restored cluster must choose in each subnet.
	askedAfterRestore = 1000
)

// doomedSubnets have the two strategies that, left alone, would give the lost addresses first.
func doomedSubnets() []*allotv1.Subnet {
	return []*allotv1.Subnet{
		{Name: "doomed-next", Cidr: "172.16.0.0/14"},
		{Name: "doomed-lowest", Cidr: "172.20.0.0/14", Strategy: "lowest"},
	}
}

// Doomed is the load on a cluster that is about to be destroyed.
type Doomed struct {
	access  client.Config
	began   time.Time
	stop    context.CancelFunc
	running sync.WaitGroup
	owners  atomic.Int64

	mu     sync.Mutex
	record history.Disaster
}

// StartDoomed creates subnets of its own, and allocates in them until Struck, which must be called.
// Only the Nodes and the Client of config count.
func StartDoomed(ctx context.Context, config Config) (*Doomed, error) {
	d := &Doomed{access: config.Client}
	for _, node := range config.Nodes() {
		d.access.Endpoints = append(d.access.Endpoints, node.URL)
	}
	api, err := client.New(d.access)
	if err != nil {
		return nil, err
	}
	subnets := doomedSubnets()
	for _, subnet := range subnets {
		if _, err := api.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: subnet}); err != nil {
			api.Close()
			return nil, err
		}
	}
	d.began = time.Now()
	ctx, d.stop = context.WithCancel(ctx)
	context.AfterFunc(ctx, api.Close)
	for i := range doomedCallers {
		d.running.Go(func() {
			for ctx.Err() == nil {
				if receipt, err := d.allocate(ctx, api, subnets[i%len(subnets)]); err == nil {
					d.mu.Lock()
					d.record.Receipts = append(d.record.Receipts, receipt)
					d.mu.Unlock()
				} else {
					wait.Sleep(ctx, failurePause)
				}
			}
		})
	}
	return d, nil
}

func (d *Doomed) allocate(ctx context.Context, api *client.Client, subnet *allotv1.Subnet) (history.Receipt, error) {
	owner := fmt.Sprint("doomed-", d.owners.Add(1))
	response, err := api.Allocate(ctx, &allotv1.AllocateRequest{Subnet: subnet.Name, Owner: owner})
	if err != nil {
		return history.Receipt{}, err
	}
	if len(response.Allocations) != 1 {
		return history.Receipt{}, fmt.Errorf("%s asked for one address, and got %v", owner, response)
	}
	address, err := netip.ParseAddr(response.Allocations[0].Address)
	return history.Receipt{Address: address, Owner: owner, At: time.Since(d.began)}, err
}

// Struck ends the load, and notes when the nodes were stopped.
func (d *Doomed) Struck(at time.Time) {
	d.stop()
	d.running.Wait()
	d.record.Struck = at.Sub(d.began)
}

// Survey reads what a restored cluster at the same addresses holds, and has it choose further ones.
func (d *Doomed) Survey(ctx context.Context) (*history.Disaster, error) {
	api, err := client.New(d.access)
	if err != nil {
		return nil, err
	}
	defer api.Close()
	d.record.Restored = map[netip.Addr]string{}
	request := &allotv1.ListAllocationsRequest{Consistency: linearizableLevel, PageSize: pageSize}
	for a, err := range client.Items(ctx, api.ListAllocations, request, (*allotv1.ListAllocationsResponse).GetAllocations) {
		if err != nil {
			return nil, err
		}
		d.record.Restored[holdings(a)[0].Address] = a.Owner
	}
	var errs [doomedCallers]error
	var asked atomic.Int64
	subnets := doomedSubnets()
	for i := range errs {
		d.running.Go(func() {
			for n := int(asked.Add(1)); n <= askedAfterRestore*len(subnets) && errs[i] == nil; n = int(asked.Add(1)) {
				var receipt history.Receipt
				receipt, errs[i] = d.allocate(ctx, api, subnets[n%len(subnets)])
				d.mu.Lock()
				d.record.Given = append(d.record.Given, receipt.Address)
				d.mu.Unlock()
			}
		})
	}
	d.running.Wait()
	return &d.record, errors.Join(errs[:]...)
}
