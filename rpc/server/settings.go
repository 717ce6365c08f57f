package server

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s clusterService) GetSettings(ctx context.Context, req *allotv1.GetSettingsRequest) (*allotv1.GetSettingsResponse, error) {
	c := s.begin(ctx, req)
	var found fsm.Settings
	if err := c.view(ctx, req, func(v *fsm.View) *fsm.Error {
		found = v.Settings()
		return nil
	}); err != nil {
		return nil, err
	}
	return &allotv1.GetSettingsResponse{Header: c.header, Settings: formatSettings(found)}, nil
}

func (s clusterService) UpdateSettings(ctx context.Context, req *allotv1.UpdateSettingsRequest) (*allotv1.UpdateSettingsResponse, error) {
	c, in := s.begin(ctx, req), req.GetSettings()
	count := in.GetHistoryMaxCount()
	c.check(count <= maxHistoryCount, "settings.historyMaxCount", "is %d, and the limit is %d", count, maxHistoryCount)
	budget := in.GetStateBudgetMib()
	c.check(budget == 0 || fsm.MinBudget>>20 <= budget && budget <= maxBudgetMiB,
		"settings.stateBudgetMib", "is %d; give %d to %d, or 0 for what suits the voters' memory", budget, fsm.MinBudget>>20, maxBudgetMiB)
	result, err := c.write(ctx, req, &fsm.UpdateSettings{
		Spec: fsm.Settings{
			HistoryAge: c.duration("settings.historyMaxAge", in.GetHistoryMaxAge(), maxDuration), HistoryCount: count, StateBudget: int64(budget) << 20,
		},
		Fields: c.mask(in, req.GetUpdateMask()), IfRevision: req.GetIfRevision(),
	})
	if err != nil {
		return nil, err
	}
	return &allotv1.UpdateSettingsResponse{Header: c.header, Settings: formatSettings(*result.Settings)}, nil
}

func formatSettings(in fsm.Settings) *allotv1.Settings {
	return &allotv1.Settings{
		HistoryMaxAge: durationpb.New(in.HistoryAge), HistoryMaxCount: in.HistoryCount, StateBudgetMib: uint64(in.StateBudget >> 20),
		Revision: in.Revision, ChangedBy: in.By,
	}
}
