package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// exportedKinds are those that export and import carry.
var exportedKinds = []ExportedKind{Hosts, Spaces, Pools, Networks, Policies, Regions, Tenants}

var Networks = Kind[record.Network, *pb.Network]{
	Parse: (*Parser).network, format: (*Formatter).formatNetwork, Get: query.Get[record.Network], List: query.List[record.Network],
	FormatResult: func(f *Formatter, r *command.Result) *pb.Network { return f.formatNetwork(r.Network) },
}

func (p *Parser) network(in *pb.Network) record.Network {
	return record.Network{
		Meta: p.Meta("network.", in), Tags: p.tags("network.", in),
		Growth4: p.networkGrowth("network.ipv4Growth.", in.GetIpv4Growth()),
		Growth6: p.networkGrowth("network.ipv6Growth.", in.GetIpv6Growth()),
	}
}

func (f *Formatter) formatNetwork(r *record.Network) *pb.Network {
	return &pb.Network{
		Name: r.Name, Labels: r.Labels.Map(), Revision: r.Revision, CreateTime: FormatTime(r.Created), ChangedBy: r.By,
		Description: r.Description,
		Space:       f.Scope.Space, AssignedTo: r.Tenant, Shared: r.Shared,
		Vlan: r.VLAN, VlanPool: r.VLANPool, Vni: r.VNI, VniPool: r.VNIPool,
		Ipv4Growth: formatNetworkGrowth(r.Growth4), Ipv6Growth: formatNetworkGrowth(r.Growth6),
	}
}

var Spaces = Kind[record.Space, *pb.Space]{
	Parse: (*Parser).space, format: (*Formatter).formatSpace, Get: (*query.View).GetSpace, List: (*query.View).ListSpaces,
	FormatResult: func(f *Formatter, r *command.Result) *pb.Space { return f.formatSpace(r.Space) },
}

func (p *Parser) space(in *pb.Space) record.Space { return record.Space{Meta: p.Meta("space.", in)} }

func (f *Formatter) formatSpace(r *record.Space) *pb.Space {
	out := &pb.Space{
		Name: r.Name, Labels: r.Labels.Map(), Revision: r.Revision, CreateTime: FormatTime(r.Created), ChangedBy: r.By,
		Description: r.Description,
	}
	if r.Name != record.Public {
		out.Tenant = f.Scope.Tenant
	}
	return out
}

var Hosts = Kind[record.Host, *pb.Host]{
	Parse: (*Parser).Host, format: (*Formatter).formatHost, Get: query.Get[record.Host], List: query.List[record.Host],
	FormatResult: func(f *Formatter, r *command.Result) *pb.Host { return f.formatHost(r.Host) },
}

func (p *Parser) Host(in *pb.Host) record.Host {
	name, meta := p.HostName("host.name", p.Require("host.name", in.GetName())), p.unnamedMeta("host.", in)
	meta.Name = name
	return record.Host{Meta: meta}
}

func (f *Formatter) formatHost(r *record.Host) *pb.Host {
	return &pb.Host{
		Name: r.Name, Labels: r.Labels.Map(), Revision: r.Revision, CreateTime: FormatTime(r.Created), ChangedBy: r.By,
		Description: r.Description,
	}
}

var Policies = Kind[record.Policy, *pb.Policy]{
	Parse: (*Parser).policy, format: (*Formatter).formatPolicy, Get: query.Get[record.Policy], List: query.List[record.Policy],
	FormatResult: func(f *Formatter, r *command.Result) *pb.Policy { return f.formatPolicy(r.Policy) },
}

func (p *Parser) policy(in *pb.Policy) record.Policy {
	out := record.Policy{Meta: p.Meta("policy.", in), Offsets: List(p, "policy.offsets", in.GetOffsets(), MaxRanges, parseOffsets)}
	for _, octet := range in.GetLastOctets() {
		p.Check(octet <= 255, "policy.lastOctets", "%d is no octet; give 0 to 255", octet)
		out.LastOctets = append(out.LastOctets, byte(octet))
	}
	slices.Sort(out.LastOctets)
	out.LastOctets = slices.Compact(out.LastOctets)
	return out
}

// parseOffsets reads "a" or "a..b".
func parseOffsets(text string) (alloc.OffsetRange, error) {
	from, to, isRange := strings.Cut(text, "..")
	if !isRange {
		to = from
	}
	first, err1 := strconv.ParseInt(strings.TrimSpace(from), 10, 64)
	last, err2 := strconv.ParseInt(strings.TrimSpace(to), 10, 64)
	switch {
	case err1 != nil || err2 != nil:
		return alloc.OffsetRange{}, fmt.Errorf("%q is no offset; write 5, 1..9 or -3..-2", text)
	case first > last || first < 0 && last >= 0:
		return alloc.OffsetRange{}, fmt.Errorf("%q must rise, and count from one end only; a range never wraps", text)
	}
	return alloc.OffsetRange{Offset: first, Length: uint64(last-first) + 1}, nil
}

func formatOffsets(r alloc.OffsetRange) string {
	if r.Length == 1 {
		return strconv.FormatInt(r.Offset, 10)
	}
	return fmt.Sprintf("%d..%d", r.Offset, r.Offset+int64(r.Length-1))
}

func (f *Formatter) formatPolicy(r *record.Policy) *pb.Policy {
	out := &pb.Policy{
		Name: r.Name, Labels: r.Labels.Map(), Revision: r.Revision, CreateTime: FormatTime(r.Created), ChangedBy: r.By,
		Description: r.Description,
		Space:       f.Scope.Space, AssignedTo: r.Tenant, Shared: r.Shared,
	}
	for _, offsets := range r.Offsets {
		out.Offsets = append(out.Offsets, formatOffsets(offsets))
	}
	for _, octet := range r.LastOctets {
		out.LastOctets = append(out.LastOctets, uint32(octet))
	}
	return out
}

var Tenants = Kind[record.Tenant, *pb.Tenant]{
	Parse: (*Parser).tenant, format: (*Formatter).formatTenant, Get: (*query.View).GetTenant, List: (*query.View).ListTenants,
	FormatResult: func(f *Formatter, r *command.Result) *pb.Tenant {
		return withUsage(f.formatTenant(r.Tenant), r.QuotaUsage, r.Footprint)
	},
	addUsage: func(out *pb.Tenant, v *query.View) {
		withUsage(out, v.HeldByTenant(out.GetName()), v.FootprintOf(out.GetName()))
	},
}

func (p *Parser) tenant(in *pb.Tenant) record.Tenant {
	out := record.Tenant{Meta: p.Meta("tenant.", in)}
	if in != nil {
		out.MaxAddresses, out.MaxPublicAddresses = in.MaxAddresses, in.MaxPublicAddresses
	}
	quotas := in.GetBlockQuotas()
	p.CheckItems("tenant.blockQuotas", len(quotas), MaxRanges)
	for _, block := range slices.Sorted(maps.Keys(quotas)) {
		field := "tenant.blockQuotas." + p.Name("tenant.blockQuotas", block)
		if amount := p.amount(field, p.Require(field, quotas[block])); amount != nil {
			out.BlockQuotas = append(out.BlockQuotas, record.BlockQuota{Block: block, Addresses: *amount})
		}
	}
	return out
}

func (f *Formatter) formatTenant(r *record.Tenant) *pb.Tenant {
	out := &pb.Tenant{
		Name: r.Name, Labels: r.Labels.Map(), Revision: r.Revision, CreateTime: FormatTime(r.Created), ChangedBy: r.By,
		Description:  r.Description,
		MaxAddresses: r.MaxAddresses, MaxPublicAddresses: r.MaxPublicAddresses, BlockQuotas: map[string]string{},
	}
	for _, quota := range r.BlockQuotas {
		out.BlockQuotas[quota.Block] = quota.Addresses.String()
	}
	return out
}

func withUsage(out *pb.Tenant, held record.QuotaUsage, kept record.Footprint) *pb.Tenant {
	out.Addresses, out.PublicAddresses = held.Addresses, held.Public
	out.RestingAddresses, out.StateBytes = uint64(kept.Cooling), uint64(kept.Bytes)
	return out
}

var Drivers = Kind[record.Driver, *pb.Driver]{
	Parse: (*Parser).Driver, format: (*Formatter).FormatDriver, Get: query.Get[record.Driver], List: query.List[record.Driver],
	FormatResult: func(f *Formatter, r *command.Result) *pb.Driver { return f.FormatDriver(r.Driver) },
}

func (p *Parser) Driver(in *pb.Driver) record.Driver {
	d := record.Driver{
		Meta:  p.Meta("driver.", in),
		URLs:  p.urls("driver.urls", in.GetUrls()),
		Token: in.GetToken(), CA: in.GetCa(), Insecure: in.GetInsecure(),
		Client:       p.nameWithin("driver.client", in.GetClient(), MaxRequestIDBytes),
		RemoteTenant: p.Text("driver.remoteTenant", in.GetRemoteTenant()),
		RemoteSpace:  p.Text("driver.remoteSpace", in.GetRemoteSpace()),
		Timeout:      cmp.Or(p.Duration("driver.timeout", in.GetTimeout(), maxDriverTimeout), defaultDriverTimeout),
	}
	p.Check(d.Timeout >= minDriverTimeout, "driver.timeout", "is %s, and the least is %s", d.Timeout, minDriverTimeout)
	p.Check(len(d.CA)+len(d.Token) <= maxCredentialBytes, "driver.ca", "and token are over %d KiB together", maxCredentialBytes>>10)
	p.Check(!strings.ContainsFunc(d.Token, func(r rune) bool { return r <= ' ' || r > '~' }), "driver.token",
		"must be printable ASCII without spaces")
	return d
}

func (p *Parser) urls(field string, urls []string) []string {
	return List(p, field, urls, maxOptionItems, func(url string) (string, error) {
		return p.TextWithin(field, url, maxLabelValueBytes), nil
	})
}

func (f *Formatter) FormatDriver(d *record.Driver) *pb.Driver {
	return &pb.Driver{
		Name: d.Name, Urls: slices.Clone(d.URLs), HasToken: d.Token != "", Ca: d.CA, Insecure: d.Insecure,
		Client: d.Client, RemoteTenant: d.RemoteTenant, RemoteSpace: d.RemoteSpace, Timeout: FormatDuration(d.Timeout),
		Labels: d.Labels.Map(), Revision: d.Revision, CreateTime: FormatTime(d.Created), ChangedBy: d.By, Description: d.Description,
		Joined: d.Joined != 0,
	}
}

func (p *Parser) Settings(in *pb.Settings) record.Settings {
	const leastMiB = query.MinBudget >> 20
	budget := in.GetStateBudgetMib()
	p.checkMax("settings.historyMaxCount", in.GetHistoryMaxCount(), maxHistoryCount)
	p.checkMax("settings.changeLogMib", in.GetChangeLogMib(), maxBudgetMiB)
	p.Check(budget == 0 || leastMiB <= budget && budget <= maxBudgetMiB,
		"settings.stateBudgetMib", "is %d; give %d to %d, or 0 for what suits the voters' memory", budget, leastMiB, maxBudgetMiB)
	return record.Settings{
		HistoryAge:      p.Duration("settings.historyMaxAge", in.GetHistoryMaxAge(), MaxDuration),
		HistoryCount:    in.GetHistoryMaxCount(),
		StateBudget:     int64(budget) << 20,
		ChangeLogBudget: int64(in.GetChangeLogMib()) << 20,
	}
}

func FormatSettings(in record.Settings) *pb.Settings {
	return &pb.Settings{
		HistoryMaxAge: durationpb.New(in.HistoryAge), HistoryMaxCount: in.HistoryCount, StateBudgetMib: uint64(in.StateBudget >> 20),
		ChangeLogMib: uint64(in.ChangeLogBudget >> 20), Revision: in.Revision, ChangedBy: in.By,
	}
}

// FormatToken relies on the schema's roles having the numbers of the records'.
func FormatToken(k *record.Token) *pb.Token {
	return &pb.Token{
		Name: k.Name, Tenant: k.Tenant, Role: pb.Role(k.Role), ExpireTime: FormatTime(k.Expires), CreateTime: FormatTime(k.Created),
		Revision: k.Revision, ChangedBy: k.By, Description: k.Description, Suspended: k.Suspended, Scope: FormatLimits(k.Limits),
	}
}

// FormatRestore returns nil for nil.
func FormatRestore(r *record.Restore) *pb.Restore {
	if r == nil {
		return nil
	}
	out := &pb.Restore{CreateTime: FormatTime(r.Created), Paused: r.Paused, Clone: r.Clone, Revision: r.Revision, ChangedBy: r.By}
	out.UnsyncedDrivers = r.Unsynced
	for _, p := range r.Replaces {
		out.Replaces = append(out.Replaces, p.ClusterID)
	}
	for _, region := range r.Awaited {
		out.AwaitedRegions = append(out.AwaitedRegions, region.Client)
	}
	return out
}
