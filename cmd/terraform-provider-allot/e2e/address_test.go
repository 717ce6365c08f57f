//go:build integration

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

func address(name string, lines ...string) string {
	return fmt.Sprintf("resource \"allot_address\" %q {\n%s\n}\n", name, strings.Join(lines, "\n"))
}

const inWeb, forVM = `subnet = "web"`, `owner = "vm"`

func TestIntegrationPreferPinAndReplace(t *testing.T) {
	w := start(t, 1)
	w.allot("subnet create web 10.0.0.0/24")
	w.allot("subnet create db 10.0.1.0/24")
	w.allot("ip alloc --address 10.0.0.9 --owner other")
	const createFirst = "lifecycle { create_before_destroy = true }"
	lucky := address("lucky", inWeb, `owner = "lucky"`, `prefer = "10.0.0.8"`)
	w.configure(lucky + address("it", inWeb, forVM, `prefer = "10.0.0.9"`, createFirst))
	w.apply(2, 0, 0)
	w.wantHeld("10.0.0.2=vm", "10.0.0.8=lucky", "10.0.0.9=other")

	w.configure(lucky + address("it", inWeb, forVM, `prefer = "10.0.0.9"`, `address = "10.0.0.2"`, createFirst))
	w.wantEmptyPlan()
	w.apply(1, 0, 1, "-replace=allot_address.it")
	w.wantHeld("10.0.0.2=vm", "10.0.0.8=lucky", "10.0.0.9=other")

	w.configure(address("it", `subnet = "db"`, forVM, createFirst))
	w.apply(1, 0, 2)
	w.wantHeld("10.0.1.2=vm", "10.0.0.9=other")

	for _, subnet := range []string{`subnet = "10.0.1.0/24"`, `subnet = "db"`} {
		w.configure(address("it", subnet, forVM, createFirst))
		w.apply(0, 1, 0)
	}

	// An address that has gone to somebody else is neither taken back nor released.
	w.allot("ip release --owner vm")
	w.allot("ip alloc --address 10.0.1.2 --owner next")
	w.apply(1, 0, 1, "-replace=allot_address.it", "-refresh=false")
	w.wantHeld("10.0.1.2=next", "10.0.1.3=vm", "10.0.0.9=other")
}

func TestIntegrationOwnership(t *testing.T) {
	w := start(t, 1)
	w.allot("subnet create web 10.0.0.0/24")
	one, twin := address("one", inWeb, forVM), address("twin", inWeb, forVM)
	w.configure(one + twin)
	w.refuse("apply -auto-approve", "two resources stand for")
	w.refuse("plan", "two resources stand for")
	w.loseState()
	w.configure(one)
	w.apply(1, 0, 0)
	w.wantHeld("10.0.0.2=vm")

	other := w.another("second")
	other.configure(one + "resource \"allot_subnet\" \"it\" {\nname = \"web\"\ncidr = \"10.0.0.0/24\"\n}\n")
	other.refuse("apply -auto-approve", "belongs to terraform:first", `import it with the id "10.0.0.2,default"`, "did not make it")

	w.configure(address("one", inWeb, forVM, `description = "planned"`))
	w.tofu("plan", "-out=saved")
	w.allot("ip update 10.0.0.2 --hostname meanwhile")
	w.refuse("apply saved", "hostname has changed since the plan")

	w.cluster.Nodes()[0].Kill()
	w.env = append(w.env, "ALLOT_TIMEOUT=1ms")
	w.refuse("apply -refresh-only -auto-approve", "Cannot read the address")
	if len(w.state()["allot_address.one"]) != 1 {
		t.Error("a failed read took the address out of the state")
	}
}

func TestIntegrationParallelApplyOutlivesTheLeader(t *testing.T) {
	w := start(t, 3)
	const count = 200
	w.allot("subnet create web 10.0.0.0/24")
	w.configure(address("many", fmt.Sprint("count = ", count), inWeb, `owner = "vm-${count.index}"`))
	leader, err := w.cluster.AwaitLeader(w.ctx)
	w.must(err)
	w.tofu("plan", "-out=saved", "-parallelism=50")
	applied := make(chan error, 1)
	go func() {
		_, err := w.try("tofu", "apply", "-parallelism=50", "saved")
		applied <- err
	}()
	held := 0
	w.must(rig.Await(w.ctx, func(ctx context.Context) error {
		page, err := leader.IPAM.ListAllocations(ctx, &pb.ListAllocationsRequest{PageSize: count})
		if held = len(page.GetAllocations()); held == 0 && len(applied) == 0 {
			return errors.Join(err, errors.New("nothing is held yet"))
		}
		return nil
	}))
	leader.Kill()
	w.must(<-applied)
	if held == count {
		t.Fatal("the apply was over before the leader was killed")
	}

	var want []string
	distinct := map[any]bool{}
	for _, instance := range w.state()["allot_address.many"] {
		distinct[instance["address"]] = true
		want = append(want, fmt.Sprint(instance["address"], "=", instance["owner"]))
	}
	if len(distinct) != count {
		t.Errorf("%d resources have %d addresses", count, len(distinct))
	}
	w.wantEmptyPlan("-parallelism=50")
	w.wantHeld(want...)
}
