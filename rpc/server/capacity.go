package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/capacity"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

const defaultCapacities, maxCapacities = 100, 10_000

func (s handlers) GetCapacity(ctx context.Context, req *pb.GetCapacityRequest) (*pb.GetCapacityResponse, error) {
	c := s.Begin(ctx, req)
	filter := query.CapacityFilter{
		Kinds:  convert.List(&c.Parser, "kinds", req.GetKinds(), len(query.CapacityKinds), parseCapacityKind),
		Labels: c.Labels("labels", req.GetLabels()), Block: c.Name("block", req.GetBlock()),
		Fits: convert.Parsed(&c.Parser, "fits", req.GetFits(), parseLength), By: c.Text("by", req.GetBy()),
	}
	c.Check(req.GetLimit() <= maxCapacities, "limit", "is %d, but can be at most %d", req.GetLimit(), maxCapacities)
	response := new(pb.GetCapacityResponse)
	return response, c.Scan(ctx, req, func(v *query.View) *record.Error {
		found, err := v.Capacities(filter)
		forecasts := s.growth.Forecasts(ctx, v.State, found, time.Now())
		response.Header, response.Count = c.Header, uint32(len(forecasts))
		for _, f := range forecasts[:min(len(forecasts), cmp.Or(int(req.GetLimit()), defaultCapacities))] {
			response.Capacities = append(response.Capacities, formatForecast(f))
		}
		return err
	})
}

func parseCapacityKind(text string) (string, error) {
	if !slices.Contains(query.CapacityKinds, text) {
		return "", errors.New("use subnet, network, block, pool or region")
	}
	return text, nil
}

func parseLength(text string) (int, error) {
	bits, err := strconv.Atoi(strings.TrimPrefix(text, "/"))
	if err != nil || bits < 1 || bits > 128 {
		return 0, errors.New("give a prefix length from /1 to /128, such as /24")
	}
	return bits, nil
}

func formatForecast(f *capacity.Forecast) *pb.Capacity {
	out := &pb.Capacity{
		Kind: f.Kind, Name: f.Name, Family: f.Family, Unit: f.Unit, Used: f.Used.String(), Free: f.Free.String(), Fullness: f.Fullness(),
		Week: formatTrend(f.Week), Month: formatTrend(f.Month), FillTime: formatFill(f.Fills()), ShortHistory: f.ShortHistory,
		Members: uint32(f.Members), ReportTime: convert.FormatTime(f.Reported),
	}
	if f.LargestFree.IsValid() {
		out.LargestFree = f.LargestFree.String()
	}
	if f.Fits != nil {
		out.Fits = f.Fits.String()
	}
	return out
}

func formatTrend(t *capacity.Trend) *pb.Growth {
	if t == nil {
		return nil
	}
	return &pb.Growth{Change: t.Change, FillTime: formatFill(t.Fills)}
}

func formatFill(at time.Time) *timestamppb.Timestamp {
	if at.IsZero() {
		return nil
	}
	return timestamppb.New(at)
}
