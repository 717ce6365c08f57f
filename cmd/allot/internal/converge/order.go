package converge

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/allot-ipam/allot/cmd/allot/internal/planfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// A step is one request of the transaction.
type step struct {
	*item
	request proto.Message
}

// order first lets go of all that is in the way, then builds from the outside in, and last deletes what was referred to until then.
func (k *comparison) order() {
	all := k.all(planfile.Kinds...)
	k.places = map[[2]string]string{}
	for _, it := range having(k.all(planfile.Block), func(it *item) bool { return !it.doomed }) {
		k.places[[2]string{it.space, it.name()}] = placeOf(cmp.Or(it.want, it.old))
	}
	if slices.ContainsFunc(all, (*item).isRenamed) {
		k.guardAll(all)
	}
	k.rename(k.all(planfile.Space))
	k.put(having(k.spaces, (*item).isMade))
	for _, kind := range []planfile.Kind{planfile.Policy, planfile.Pool, planfile.Network} {
		k.rename(k.all(kind))
	}
	k.remove(k.all(planfile.Address, planfile.Reservation))
	regrown := k.letGo()
	k.remove(k.all(planfile.Subnet))
	k.removeBlocks()
	k.rename(k.all(planfile.Subnet))
	k.rename(k.all(planfile.Block))

	k.remove(k.all(planfile.Pool))
	k.put(k.all(planfile.Pool, planfile.Policy))
	k.put(k.all(planfile.Network), growthFields...)
	k.putPrefixes()
	for _, it := range k.all(planfile.Network, planfile.Subnet) {
		if it.want == nil {
			continue
		}
		fields := chosenTags(it.want) // after all those that are named
		if growthRules(it.want) != nil && (it.old == nil || regrown[it] || growthRules(it.old) == nil) {
			fields = append(fields, growthFields...)
		}
		k.update(it, it.want, fields)
	}
	k.put(k.all(planfile.Address, planfile.Reservation))
	for _, it := range k.all(planfile.Subnet) {
		if it.drainsLater {
			k.update(it, it.want, []string{"draining"})
		}
	}
	k.put(having(k.spaces, func(it *item) bool { return !it.isMade() })) // A new tenant has its default space only by now.
	k.remove(k.all(planfile.Network, planfile.Policy, planfile.Space))
}

// add gives the first step for a record the condition that it is still as it was read.
func (k *comparison) add(it *item, request proto.Message) {
	if field := fieldOf(request, "space"); it.kind != planfile.Space && field != nil {
		set(request, "space", it.space)
	}
	if it.old != nil && !k.guarded[it] && fieldOf(request, "if_revision") != nil {
		set(request, "if_revision", get(it.old, "revision").Uint())
	}
	k.guarded[it], k.steps = true, append(k.steps, step{it, request})
}

// guardAll checks the revisions beforehand, with updates that change nothing. A rename changes those of all that refer to it.
func (k *comparison) guardAll(items []*item) {
	for _, it := range items {
		if it.kind.IsNamed() && it.old != nil && get(it.old, "revision").Uint() != 0 &&
			(it.doomed || it.untagged || it.isRenamed() || len(it.differences()) > 0) {
			unchanged := it.kind.New()
			set(unchanged, "name", planfile.NameOf(it.old))
			set(unchanged, "description", get(it.old, "description").String())
			k.update(it, unchanged, []string{"description"})
			if at := slices.IndexFunc(k.spaces, func(space *item) bool { return space.name() == it.space }); at >= 0 {
				set(k.steps[len(k.steps)-1].request, "space", planfile.NameOf(k.spaces[at].old))
			}
		}
		k.guarded[it] = k.guarded[it] || it.kind.IsNamed()
	}
}

// rename goes by way of other names if one of the new names is still in use.
func (k *comparison) rename(items []*item) {
	items = having(items, func(it *item) bool { return it.isRenamed() && !it.remade })
	names, wanted := map[*item]string{}, map[[2]string]bool{}
	for _, it := range items {
		wanted[[2]string{it.space, it.name()}] = true
	}
	for i, it := range items {
		if names[it] = planfile.NameOf(it.old); wanted[[2]string{it.space, names[it]}] {
			names[it] = fmt.Sprint("being-renamed-", i)
			k.add(it, &allotv1.RenameRequest{Kind: string(it.kind), Name: planfile.NameOf(it.old), NewName: names[it]})
		}
	}
	for _, it := range items {
		k.add(it, &allotv1.RenameRequest{Kind: string(it.kind), Name: names[it], NewName: it.name()})
	}
}

// letGo clears the numbers and the growth rules that change. It returns the networks whose rules it has cleared.
func (k *comparison) letGo() map[*item]bool {
	regrown, remade := map[*item]bool{}, map[[2]string]bool{}
	for _, it := range k.all(planfile.Block) {
		if it.remade || it.doomed {
			remade[[2]string{it.space, it.name()}] = true
		}
	}
	for _, it := range k.all(planfile.Network, planfile.Subnet) {
		var fields []string
		if it.untagged {
			fields = tagFields
		}
		if regrown[it] = it.losesGrowthRules(remade); regrown[it] {
			fields = slices.Concat(fields, growthFields)
		}
		if fields != nil {
			blank := it.kind.New()
			if set(blank, "name", it.name()); it.kind == planfile.Subnet { // Subnets are renamed later.
				set(blank, "name", planfile.NameOf(it.old))
			}
			k.update(it, blank, fields)
		}
	}
	return regrown
}

// losesGrowthRules reports whether a network has rules that end, change, or draw on one of the blocks that are deleted.
func (it *item) losesGrowthRules(deleted map[[2]string]bool) bool {
	rules := growthRules(it.old)
	if rules == nil {
		return false
	} else if it.want == nil {
		return it.doomed
	}
	return slices.ContainsFunc(it.differences(), func(field string) bool { return slices.Contains(growthFields, field) }) ||
		slices.ContainsFunc(rules, func(rule *allotv1.NetworkGrowth) bool { return deleted[[2]string{it.space, rule.GetGrowFrom()}] })
}

func (k *comparison) remove(items []*item) {
	for _, it := range items {
		if !it.doomed && !it.remade {
			continue
		}
		name := planfile.NameOf(it.old)
		switch old := it.old.(type) {
		case *allotv1.Space:
			k.add(it, &allotv1.DeleteSpaceRequest{Name: name})
		case *allotv1.Policy:
			k.add(it, &allotv1.DeletePolicyRequest{Name: name})
		case *allotv1.Pool:
			k.add(it, &allotv1.DeletePoolRequest{Name: name})
		case *allotv1.Network:
			k.add(it, &allotv1.DeleteNetworkRequest{Name: name})
		case *allotv1.Subnet:
			k.add(it, &allotv1.DeleteSubnetRequest{Name: name})
		case *allotv1.Reservation:
			k.add(it, &allotv1.DeleteReservationRequest{Address: name})
		case *allotv1.Allocation:
			k.add(it, &allotv1.ReleaseRequest{Address: name, Owner: old.GetOwner()})
		}
	}
}

// removeBlocks leaves what the files list in them. What they do not list stays in its block, or else the cluster refuses.
func (k *comparison) removeBlocks() {
	for _, space := range k.spaces {
		items, others, hasOwn := k.items[space.name()], map[string][]netip.Prefix{}, map[string]bool{}
		for _, it := range slices.Concat(items[planfile.Block], items[planfile.Subnet]) {
			switch parent := planfile.ParentOf(it.old); {
			case it.old == nil || it.doomed || it.remade:
			case it.want == nil:
				others[parent] = append(others[parent], planfile.Prefixes(it.old)...)
			default:
				hasOwn[parent] = true
			}
		}
		blocks := having(items[planfile.Block], func(it *item) bool { return it.doomed || it.remade })
		slices.SortStableFunc(blocks, func(a, b *item) int { return shortest(b.old) - shortest(a.old) })
		for _, it := range blocks {
			name, parent := planfile.NameOf(it.old), planfile.ParentOf(it.old)
			keep := (hasOwn[name] || others[name] != nil) && planfile.Covers(planfile.Prefixes(it.want), others[name])
			hasOwn[parent] = hasOwn[parent] || keep
			k.add(it, &allotv1.DeleteBlockRequest{Name: name, KeepContents: keep})
		}
	}
}

// shortest returns the length of a record's largest prefix. One that is still to be carved comes after all others.
func shortest(record proto.Message) int {
	bits := math.MaxUint8
	for _, p := range planfile.Prefixes(record) {
		bits = min(bits, p.Bits())
	}
	return bits
}

// putPrefixes makes room before it takes any, and carves only when all CIDRs have their places.
func (k *comparison) putPrefixes() {
	const shrinking, exactBlock, staying, exactSubnet, carvedBlock, carvedSubnet = 0, 1, 2, 3, 4, 5
	turns := make([][]*item, carvedSubnet+1)
	for _, space := range k.spaces {
		items := k.items[space.name()]
		for _, it := range slices.Concat(byDepth(items[planfile.Block]), items[planfile.Subnet]) {
			if it.want == nil {
				continue
			}
			turn := exactSubnet
			switch carved := planfile.Prefixes(it.want) == nil; {
			case it.kind == planfile.Block:
				turn = map[bool]int{false: exactBlock, true: carvedBlock}[carved]
			case carved:
				turn = carvedSubnet
			case it.old != nil:
				turn = map[bool]int{false: staying, true: shrinking}[shortest(it.want) > shortest(it.old)]
			}
			turns[turn] = append(turns[turn], it)
		}
	}
	slices.SortStableFunc(turns[exactBlock], func(a, b *item) int { return shortest(a.want) - shortest(b.want) })
	for _, it := range slices.Concat(turns...) {
		if !it.drainsLater {
			k.put([]*item{it})
			continue
		}
		set(it.want, "draining", false)
		k.put([]*item{it})
		set(it.want, "draining", true)
	}
}

// put creates or updates records, but for some fields and the numbers that a pool chooses.
func (k *comparison) put(items []*item, later ...string) {
	for _, it := range items {
		if it.want == nil {
			continue
		}
		later := slices.Concat(later, chosenTags(it.want))
		if it.isMade() {
			k.add(it, k.creation(it, without(it.want, later...)))
			continue
		}
		fields := it.differences()
		if it.untagged || slices.ContainsFunc(fields, isTagField) {
			fields = append(slices.DeleteFunc(fields, isTagField), tagFields...)
		}
		if slices.Contains(fields, "cidr") && !slices.Contains(fields, "gateway") {
			fields = append(fields, "gateway")
		}
		k.update(it, it.want, slices.DeleteFunc(fields, func(field string) bool { return slices.Contains(later, field) }))
	}
}

func (k *comparison) creation(it *item, record proto.Message) proto.Message {
	switch r := record.(type) {
	case *allotv1.Space:
		return &allotv1.CreateSpaceRequest{Name: r.GetName(), Labels: r.GetLabels(), Description: r.GetDescription()}
	case *allotv1.Policy:
		return &allotv1.CreatePolicyRequest{Policy: r}
	case *allotv1.Pool:
		return &allotv1.CreatePoolRequest{Pool: r}
	case *allotv1.Network:
		return &allotv1.CreateNetworkRequest{Network: r}
	case *allotv1.Block:
		// With CIDRs it lies where they do, which may be in a block of others. Only a parent with the same ones must be named.
		if r.GetCidrs() != nil && k.places[[2]string{it.space, r.GetParent()}] != placeOf(r) {
			r.Parent = ""
		}
		return &allotv1.CreateBlockRequest{Block: r}
	case *allotv1.Subnet:
		if r.GetCidr() != "" {
			r.Block = ""
		}
		return &allotv1.CreateSubnetRequest{Subnet: r}
	case *allotv1.Reservation:
		return &allotv1.CreateReservationRequest{Reservation: r}
	}
	a := withOwnerLabel(record).(*allotv1.Allocation)
	return &allotv1.AllocateRequest{
		Addresses: []string{a.GetAddress()}, Add: true, Owner: a.GetOwner(), Interface: a.GetInterface(), Mac: a.GetMac(),
		Hostname: a.GetHostname(), Labels: a.GetLabels(), Description: a.GetDescription(), AllowGateway: a.GetAllowGateway(),
		Floating: a.GetFloating(), Members: a.GetMembers(),
	}
}

func (k *comparison) update(it *item, record proto.Message, fields []string) {
	if len(fields) == 0 {
		return
	}
	request := map[planfile.Kind]proto.Message{
		planfile.Space: new(allotv1.UpdateSpaceRequest), planfile.Policy: new(allotv1.UpdatePolicyRequest),
		planfile.Pool: new(allotv1.UpdatePoolRequest), planfile.Network: new(allotv1.UpdateNetworkRequest),
		planfile.Block: new(allotv1.UpdateBlockRequest), planfile.Subnet: new(allotv1.UpdateSubnetRequest),
		planfile.Address: new(allotv1.UpdateAllocationRequest),
	}[it.kind]
	set(request, recordField(it.kind), withOwnerLabel(without(record, "parent", "block", "prefix_length")))
	set(request, "update_mask", &fieldmaskpb.FieldMask{Paths: fields})
	k.add(it, request)
}

// recordField is what requests and responses call their record.
func recordField(kind planfile.Kind) string {
	if kind == planfile.Address {
		return "allocation"
	}
	return string(kind)
}

// withOwnerLabel notes in an address whom the files gave it to. Its labels follow it when it is transferred, and it is then not theirs.
func withOwnerLabel(record proto.Message) proto.Message {
	if a, ok := record.(*allotv1.Allocation); ok {
		a.Labels[apitext.InstanceLabel] = a.GetOwner()
	}
	return record
}
