package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func Example() {
	endpoint, stop := startNode() // stands for a node such as http://127.0.0.1:7420
	defer stop()

	ctx := context.Background()
	c, err := client.New(client.Config{Endpoints: []string{endpoint}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	subnet := &allotv1.Subnet{Name: "web", Cidr: "10.0.0.0/29"}
	if _, err := c.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: subnet}); err != nil {
		log.Fatal(err)
	}
	if _, err := c.Allocate(ctx, &allotv1.AllocateRequest{Subnet: "web", Owner: "vm-1", Count: 3}); err != nil {
		log.Fatal(err)
	}

	_, err = c.Allocate(ctx, &allotv1.AllocateRequest{Subnet: "web", Owner: "vm-2", Count: 3})
	fmt.Println(client.Reason(err), "maybe applied:", client.MaybeApplied(err))

	request := &allotv1.ListAllocationsRequest{Subnet: "web", PageSize: 2}
	for a, err := range client.Items(ctx, c.ListAllocations, request, (*allotv1.ListAllocationsResponse).GetAllocations) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(a.GetAddress(), a.GetOwner())
	}
	// Output:
	// SUBNET_FULL maybe applied: false
	// 10.0.0.2 vm-1
	// 10.0.0.3 vm-1
	// 10.0.0.4 vm-1
}
