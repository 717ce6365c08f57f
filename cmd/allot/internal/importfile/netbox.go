package importfile

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// sharedRoles are those with which NetBox lets an address be listed once for each device.
var sharedRoles = strings.Fields("anycast vip vrrp hsrp glbp carp")

// share makes group a shared address with next's holder as a member, if both have the same one of those roles.
func share(group, next *allotv1.Allocation) bool {
	role := strings.ToLower(group.GetLabels()["role"])
	if !slices.Contains(sharedRoles, role) || next.GetLabels()["role"] != group.GetLabels()["role"] {
		return false
	}
	join := func(a *allotv1.Allocation) {
		member := &allotv1.Sharer{Owner: a.GetOwner(), Interface: a.GetInterface()}
		if !slices.ContainsFunc(group.GetMembers(), func(m *allotv1.Sharer) bool { return proto.Equal(m, member) }) {
			group.Members = append(group.Members, member)
		}
	}
	if len(group.GetMembers()) == 0 {
		join(group)
	}
	join(next)
	labels, members := group.GetLabels(), group.GetMembers()
	maps.DeleteFunc(labels, func(key, value string) bool { return next.GetLabels()[key] != value })
	for field, value := range group.ProtoReflect().Range {
		if !value.Equal(next.ProtoReflect().Get(field)) {
			group.ProtoReflect().Clear(field)
		}
	}
	group.Owner, group.Interface, group.Labels, group.Members = role+":"+group.GetAddress(), "", labels, members
	return true
}
