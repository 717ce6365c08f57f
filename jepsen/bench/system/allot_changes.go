package system

import (
	"context"
	"fmt"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// LimitChangeLog sets the change log's budget.
func (a *Allot) LimitChangeLog(ctx context.Context, mebibytes uint64) error {
	_, err := a.client.UpdateSettings(ctx, &allotv1.UpdateSettingsRequest{Settings: &allotv1.Settings{ChangeLogMib: mebibytes}})
	return err
}

func (a *Allot) AddSubnet(ctx context.Context, name, cidr string) error {
	_, err := a.client.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: name, Cidr: cidr}})
	return err
}

// ReleaseAll fails unless owner held count addresses.
func (a *Allot) ReleaseAll(ctx context.Context, owner string, count int) error {
	answer, err := a.client.Release(ctx, &allotv1.ReleaseRequest{Owner: owner})
	if err == nil && len(answer.Released) != count {
		return fmt.Errorf("lost: %s was given %d addresses, and its release freed %d", owner, count, len(answer.Released))
	}
	return err
}

// ExpectChanges fails unless one page has count changes, from a log with no gap that was searched to its end.
func (a *Allot) ExpectChanges(ctx context.Context, request *allotv1.ListChangesRequest, count int) error {
	page, err := a.client.ListChanges(ctx, request)
	if err == nil && (len(page.Changes) != count || len(page.Gaps) > 0 || page.NextPageToken != "") {
		return fmt.Errorf("the query {%v} should find %d changes and no gap, but got %v", request, count, page)
	}
	return err
}
