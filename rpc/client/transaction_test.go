package client_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func ExampleClient_Transaction() {
	endpoint, stop := startNode() // stands for a node such as http://127.0.0.1:7420
	defer stop()

	ctx := context.Background()
	c, err := client.New(client.Config{Endpoints: []string{endpoint}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	tx := c.Transaction().Add(
		&allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: "web", Cidr: "10.0.0.0/29"}},
		&allotv1.AllocateRequest{Subnet: "web", Owner: "vm-1"},
	)
	trial, err := tx.DryRun(ctx)
	if err != nil {
		log.Fatal(err)
	}
	changes, err := client.DryRunChanges(trial.GetHeader())
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range changes {
		fmt.Println("would be", change.GetAction()+":", change.GetKind(), change.GetName())
	}

	done, err := tx.Commit(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("vm-1 has", done.GetResults()[1].GetAllocate().GetAllocations()[0].GetAddress())

	// The second step does not fit, so vm-1 keeps its address.
	_, err = c.Transaction().
		Add(&allotv1.ReleaseRequest{Owner: "vm-1"}).
		Add(&allotv1.AllocateRequest{Subnet: "web", Owner: "vm-2", Count: 6}).
		Commit(ctx)
	fmt.Println("step", client.Step(err), client.Reason(err))
	// Output:
	// would be created: subnet web
	// would be created: allocation 10.0.0.2
	// vm-1 has 10.0.0.2
	// step 2 SUBNET_FULL
}

func TestATransactionWithAnUnfitStepIsNotSent(t *testing.T) {
	c := newClient(t, client.Config{FailFast: true}, closedPort(t))
	for _, unfit := range []proto.Message{nil, (*allotv1.ReleaseRequest)(nil), &allotv1.CreateTokenRequest{}, &allotv1.Subnet{}} {
		tx := c.Transaction().Add(&allotv1.ReleaseRequest{Owner: "vm"}, unfit, &allotv1.UndoRequest{})
		for _, err := range []error{errorOf(tx.DryRun(t.Context())), errorOf(tx.Commit(t.Context()))} {
			if connect.CodeOf(err) != connect.CodeInvalidArgument || !strings.Contains(err.Error(), "step 2,") {
				t.Errorf("%T: got %v", unfit, err)
			}
		}
	}
}

func TestATransactionWhoseReplyIsLostIsAppliedOnce(t *testing.T) {
	t.Parallel()
	endpoint := startWeb(t, "10.0.0.0/24")
	c := newClient(t, client.Config{Tenant: "red"}, loseReplies(t, endpoint), endpoint)
	// A second application would be refused, for the old name is then gone.
	tx, request := c.Transaction().Add(&allotv1.RenameRequest{Kind: "subnet", Name: "web", NewName: "www"}), new(allotv1.AllocateRequest)
	for _, owner := range []string{"a", "b"} {
		request.Subnet, request.Owner = "www", owner // Each step is a copy.
		tx.Add(request)
	}
	done, err := tx.Commit(t.Context())
	must(t, err)
	if results := done.GetResults(); !results[1].GetAllocate().GetCreated() || !results[2].GetAllocate().GetCreated() {
		t.Errorf("got %v", done)
	}
}

func TestADryRunIsNoWrite(t *testing.T) {
	node := newFake(t, succeed(at("a", 7)), ok, hangUp)
	c := newClient(t, client.Config{RetryFor: client.NoRetry}, node.url)
	trial := &allotv1.UpdateSpaceRequest{DryRun: true}
	must(t, errorOf(c.UpdateSpace(t.Context(), trial)))
	must(t, read(t.Context(), c))
	if floor := node.seen()[1].(*allotv1.LookupRequest).GetMinRevision(); floor != 0 {
		t.Errorf("the next read waits for revision %d", floor)
	}
	if _, err := c.UpdateSpace(t.Context(), trial); err == nil || client.MaybeApplied(err) {
		t.Errorf("got %v, maybe applied %v", err, client.MaybeApplied(err))
	}
}
