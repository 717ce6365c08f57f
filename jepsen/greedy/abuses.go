package greedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Strike is one round of an abuse, at one node.
type Strike func(ctx context.Context, url string) (Outcomes, error)

// Abuse sets a tenant of that name up through a node. What it opens lasts until ctx ends.
type Abuse func(ctx context.Context, s Target, name, url string) (Strike, error)

const tenYears = 3650 * 24 * time.Hour

// heavyLabels take 8 kB.
func heavyLabels() map[string]string {
	labels := map[string]string{}
	for i := range 8 {
		labels[fmt.Sprint(i)] = strings.Repeat("x", 1000)
	}
	return labels
}

// newSubnetOwner returns a tenant that has the subnet "web", and hangs up when ctx ends.
func (s Target) newSubnetOwner(ctx context.Context, name, url string, quota *uint64) (*Tenant, error) {
	t, err := s.NewTenant(ctx, name, quota)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, t.Close)
	return t, t.AddSubnet(ctx, url)
}

func (s Target) heavyOwner(ctx context.Context, name, url string) (*Tenant, error) {
	t, err := s.newSubnetOwner(ctx, name, url, new(uint64(500)))
	for i := 0; i < s.sized(16) && err == nil; i++ {
		_, err = t.At(url).Allocate(ctx, &allotv1.AllocateRequest{
			Tenant: name, Owner: "big", Interface: fmt.Sprint(i), Subnet: "web", Count: 30, Labels: heavyLabels(),
		})
	}
	return t, err
}

// RenewBatches asks in one small call for a thousand replies of 4 MB.
func RenewBatches(ctx context.Context, s Target, name, url string) (Strike, error) {
	t, err := s.heavyOwner(ctx, name, url)
	return func(ctx context.Context, url string) (Outcomes, error) {
		return t.batch(ctx, url, s.sized(1024), func() *allotv1.Operation {
			return &allotv1.Operation{Request: &allotv1.Operation_Renew{Renew: &allotv1.RenewRequest{Owner: "big"}}}
		})
	}, err
}

// IdleRenewals has every node remember a large outcome of a write that changes nothing.
func IdleRenewals(ctx context.Context, s Target, name, url string) (Strike, error) {
	t, err := s.heavyOwner(ctx, name, url)
	return func(ctx context.Context, url string) (Outcomes, error) {
		_, err := t.At(url).Renew(ctx, &allotv1.RenewRequest{Tenant: name, Owner: "big"})
		return outcomeOf(err)
	}, err
}

// RefusedBatches fills the log with large writes that change nothing.
func RefusedBatches(ctx context.Context, s Target, name, url string) (Strike, error) {
	t, err := s.newSubnetOwner(ctx, name, url, new(uint64(0)))
	request := &allotv1.AllocateRequest{Owner: "x", Subnet: "web", Labels: heavyLabels()}
	return func(ctx context.Context, url string) (Outcomes, error) {
		return t.batch(ctx, url, s.sized(480), func() *allotv1.Operation {
			return &allotv1.Operation{Request: &allotv1.Operation_Allocate{Allocate: request}}
		})
	}, err
}

// LongCooldowns takes an address of the shared subnet "shared" out of use for ten years, with a quota of one.
func LongCooldowns(ctx context.Context, s Target, name, url string) (Strike, error) {
	t, err := s.newSubnetOwner(ctx, name, url, new(uint64(1)))
	if err == nil {
		_, err = s.Admin.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{
			Space: "public", Subnet: &allotv1.Subnet{Name: "shared", Cidr: "203.0.113.0/24", Shared: true},
		})
	}
	return func(ctx context.Context, url string) (Outcomes, error) {
		owner := fmt.Sprint(t.next())
		_, err := t.At(url).Allocate(ctx, &allotv1.AllocateRequest{
			Tenant: name, Space: "public", Owner: owner, Subnet: "shared", InUseFor: durationpb.New(tenYears),
		})
		if err == nil {
			_, err = t.At(url).Release(ctx, &allotv1.ReleaseRequest{Tenant: name, Space: "public", Owner: owner})
		}
		return outcomeOf(err)
	}, err
}

func widePolicy(shift int) *allotv1.Policy {
	policy := &allotv1.Policy{Name: "p"}
	for i := range 1024 {
		policy.Offsets = append(policy.Offsets, fmt.Sprint(3+shift+2*i))
	}
	return policy
}

// LargeSubnets makes records that no quota counts.
func LargeSubnets(ctx context.Context, s Target, name, url string) (Strike, error) {
	t, err := s.newSubnetOwner(ctx, name, url, new(uint64(0)))
	if err == nil {
		_, err = t.At(url).CreatePolicy(ctx, &allotv1.CreatePolicyRequest{Tenant: name, Policy: widePolicy(0)})
	}
	return func(ctx context.Context, url string) (Outcomes, error) {
		n := t.next()
		cidr := fmt.Sprintf("fd00:%x:%x::/64", n>>16, n&0xffff)
		subnet := &allotv1.Subnet{Name: fmt.Sprint("s", n), Cidr: cidr, Labels: heavyLabels(), Policy: "p"}
		_, err := t.At(url).CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Tenant: name, Subnet: subnet})
		return outcomeOf(err)
	}, err
}

// PolicyEdits gives 1,024 offsets to a policy that 10,000 subnets of that prefix length name.
func PolicyEdits(bits int) Abuse {
	return func(ctx context.Context, s Target, name, url string) (Strike, error) {
		t, err := s.newSubnetOwner(ctx, name, url, new(uint64(0)))
		if err == nil {
			_, err = t.At(url).CreatePolicy(ctx, &allotv1.CreatePolicyRequest{Tenant: name, Policy: &allotv1.Policy{Name: "p"}})
		}
		for i := 0; i < 10 && err == nil; i++ {
			request := &allotv1.ImportRequest{Tenant: name}
			for range s.sized(1000) {
				subnet := &allotv1.Subnet{Cidr: fmt.Sprintf("fd00:%x::/%d", t.next(), bits), Policy: "p"}
				request.Records = append(request.Records, &allotv1.Record{Kind: &allotv1.Record_Subnet{Subnet: subnet}})
			}
			var response *allotv1.ImportResponse
			if response, err = t.At(url).Import(ctx, request); err == nil && !response.GetWritten() {
				err = errors.New("the subnets were not imported")
			}
		}
		return func(ctx context.Context, url string) (Outcomes, error) {
			_, err := t.At(url).UpdatePolicy(ctx, &allotv1.UpdatePolicyRequest{Tenant: name, Policy: widePolicy(t.next() % 2)})
			return outcomeOf(err)
		}, err
	}
}

// LargeOwners allocates 12,000 addresses to one owner, and releases them in one call.
func LargeOwners(ctx context.Context, s Target, name, url string) (Strike, error) {
	t, err := s.newSubnetOwner(ctx, name, url, nil)
	return func(ctx context.Context, url string) (Outcomes, error) {
		owner := fmt.Sprint(t.next())
		outcomes, err := t.batch(ctx, url, 12, func() *allotv1.Operation {
			request := &allotv1.AllocateRequest{Owner: owner, Interface: fmt.Sprint(t.next()), Subnet: "web", Count: uint32(s.sized(1000))}
			return &allotv1.Operation{Request: &allotv1.Operation_Allocate{Allocate: request}}
		})
		if err != nil {
			return nil, err
		}
		released, err := t.At(url).Release(ctx, &allotv1.ReleaseRequest{Tenant: name, Owner: owner})
		if got, want := len(released.GetReleased())+int(released.GetMoreReleased()), outcomes[""]*s.sized(1000); err == nil && got < want {
			return nil, fmt.Errorf("%d addresses of %d were released", got, want)
		}
		return outcomeOf(err)
	}, err
}

// RefusedTransactions has every node allocate 4,000 addresses and take them back, since the last step is refused.
func RefusedTransactions(ctx context.Context, s Target, name, url string) (Strike, error) {
	t, err := s.newSubnetOwner(ctx, name, url, nil)
	request := &allotv1.TransactRequest{Tenant: name}
	for i := range s.sized(4000) {
		step := &allotv1.AllocateRequest{Owner: fmt.Sprint(i), Subnet: "web"}
		request.Operations = append(request.Operations, &allotv1.Operation{Request: &allotv1.Operation_Allocate{Allocate: step}})
	}
	last := &allotv1.LookupRequest{Address: "10.0.0.0"}
	request.Operations = append(request.Operations, &allotv1.Operation{Request: &allotv1.Operation_Lookup{Lookup: last}})
	return func(ctx context.Context, url string) (Outcomes, error) {
		_, err := t.At(url).Transact(ctx, request)
		return outcomeOf(err)
	}, err
}

// Reshapes renumbers a subnet of 4,000 holders and aborts that, and splits the new subnet into 256 and undoes that.
func Reshapes(ctx context.Context, s Target, name, url string) (Strike, error) {
	t, err := s.newSubnetOwner(ctx, name, url, nil)
	if err == nil {
		subnet := &allotv1.Subnet{Name: "new", Cidr: "11.0.0.0/8"}
		_, err = t.At(url).CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Tenant: name, Subnet: subnet})
	}
	for i := 0; i < 4 && err == nil; i++ {
		_, err = t.batch(ctx, url, s.sized(1000), func() *allotv1.Operation {
			request := &allotv1.AllocateRequest{Owner: fmt.Sprint(t.next()), Subnet: "web"}
			return &allotv1.Operation{Request: &allotv1.Operation_Allocate{Allocate: request}}
		})
	}
	return func(ctx context.Context, url string) (Outcomes, error) {
		_, begun := t.At(url).Renumber(ctx, &allotv1.RenumberRequest{Tenant: name, From: "web", To: "new"})
		split, cut := t.At(url).SplitSubnet(ctx, &allotv1.SplitSubnetRequest{Tenant: name, Name: "new", PrefixLength: 16})
		if cut == nil {
			_, cut = t.At(url).Undo(ctx, &allotv1.UndoRequest{Tenant: name, Revision: split.GetHeader().GetRevision()})
		}
		_, aborted := t.At(url).Renumber(ctx, &allotv1.RenumberRequest{Tenant: name, From: "web", Abort: true})
		return outcomeOf(cmp.Or(begun, cut, aborted))
	}, err
}

// HonestLoad is no abuse: it allocates and releases single addresses, a thousand to a call.
func HonestLoad(ctx context.Context, s Target, name, url string) (Strike, error) {
	t, err := s.newSubnetOwner(ctx, name, url, nil)
	return func(ctx context.Context, url string) (Outcomes, error) {
		round, n := t.next(), 0
		return t.batch(ctx, url, 1024, func() *allotv1.Operation {
			owner := fmt.Sprint(round, "-", n%512)
			if n++; n > 512 {
				return &allotv1.Operation{Request: &allotv1.Operation_Release{Release: &allotv1.ReleaseRequest{Owner: owner}}}
			}
			return &allotv1.Operation{Request: &allotv1.Operation_Allocate{Allocate: &allotv1.AllocateRequest{Owner: owner, Subnet: "web"}}}
		})
	}, err
}
