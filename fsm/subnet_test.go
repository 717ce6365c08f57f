package fsm

import (
	"strings"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestSubnetsOfASpaceNeverOverlap(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.1.0/24")
	for _, cidr := range []string{"10.0.1.0/24", "10.0.1.128/25", "10.0.0.0/16", "10.0.1.255/32", "0.0.0.0/0"} {
		h.refused("OVERLAP", &command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "other"}, Prefix: prefix(cidr)}})
	}
	h.refused("NAME_TAKEN", &command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix("10.9.0.0/24")}})
	h.subnet("below", "10.0.0.0/24")
	h.subnet("above", "10.0.2.0/24")
	h.subnet("six", "::/0")

	h.scope.Tenant = "red"
	h.refused("SUBNET_NOT_FOUND", &command.Allocate{Subnet: web, Owner: "a"})
	h.subnet("web", "10.0.1.0/24")
}

func TestDeletingASubnetWithHoldersNamesSome(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	h.ok(&command.Allocate{Subnet: web, Owner: "vm-1", Count: 9})
	if message := h.refused("IN_USE", &command.DeleteSubnet{Subnet: web}); !strings.Contains(message, "vm-1") {
		t.Fatal(message)
	}
	h.ok(&command.Release{Owner: "vm-1"})
	h.refused("REVISION_MISMATCH", &command.DeleteSubnet{Subnet: web, IfRevision: 99})
	h.ok(&command.DeleteSubnet{Subnet: web, IfRevision: 1})
	h.refused("SUBNET_NOT_FOUND", &command.Allocate{Owner: "vm-1", Subnet: web})
}
