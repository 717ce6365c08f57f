package region

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/driver"
)

// Here is how an answer names the cluster that was called.
const Here = "."

// askTimeout is how long the top of the tree waits. Each cluster beneath waits a second less, so as to name its own silent regions.
const askTimeout = (maxHops + 1) * time.Second

// Way returns the settings by which a region is reached, as a driver's.
func Way(r *record.Region) *record.Driver {
	return &record.Driver{URLs: r.URLs, CA: r.CA, Insecure: r.Insecure}
}

// Ask puts a question to regions of a frozen view, side by side. It returns their answers, and those of the regions beneath them.
func Ask(ctx context.Context, v *query.View, caller auth.Identity, regions []*record.Region, req *pb.AskRegionsRequest) []*pb.RegionAnswer {
	down := proto.CloneOf(req)
	down.Tenant, down.Space = "", ""
	if _, down.Region, _ = strings.Cut(req.GetRegion(), "/"); down.GetRegion() == "" && req.GetRegion() != "" {
		down.Region = Here
	}
	each := make([][]*pb.RegionAnswer, len(regions))
	var asking sync.WaitGroup
	for i, r := range regions {
		asking.Go(func() {
			answers, err := askOne(ctx, v, caller, r, down)
			if err != nil {
				answers = []*pb.RegionAnswer{{Region: Here, Answer: &pb.RegionAnswer_Failure{Failure: describe(err)}}}
			}
			for _, answer := range answers {
				if answer.GetAnswer() == nil {
					answer.Answer = &pb.RegionAnswer_Failure{Failure: "its answer is of an unknown kind; upgrade this cluster"}
				}
				answer.Region = strings.TrimSuffix(r.Name+"/"+answer.GetRegion(), "/"+Here)
			}
			each[i] = answers
		})
	}
	asking.Wait()
	var all []*pb.RegionAnswer
	for _, answers := range each {
		all = append(all, answers...)
	}
	return all
}

func askOne(ctx context.Context, v *query.View, caller auth.Identity, r *record.Region, req *pb.AskRegionsRequest,
) ([]*pb.RegionAnswer, error) {
	token, way := v.TokenOfRegion(r), Way(r)
	switch {
	case r.Cluster == "":
		return nil, errors.New("no cluster has joined as this region")
	case len(r.URLs) == 0:
		return nil, fmt.Errorf("it has no URL; a cluster admin can run `allot region update %s --url URL`", r.Name)
	case token == nil:
		return nil, errors.New("its token is revoked")
	case caller.Hops >= maxHops:
		return nil, fmt.Errorf("it lies more than %d levels down; ask a cluster nearer to it", maxHops)
	}
	var err error
	if way.Token, err = assert(token, r.Name, caller, v.Scope); err != nil {
		return nil, err
	}
	way.Timeout = askTimeout - time.Duration(caller.Hops)*time.Second
	link, err := driver.Dial(way)
	if err != nil {
		return nil, err
	}
	defer link.Close()
	reply, err := link.Ask(ctx, req)
	if err == nil && len(reply.GetAnswers()) == 0 {
		err = errors.New("its reply has no answer")
	}
	return reply.GetAnswers(), err
}

func describe(err error) string {
	if connect.CodeOf(err) == connect.CodeDeadlineExceeded {
		return "it did not answer in time"
	}
	return strings.ToValidUTF8(fmt.Sprintf("%.500s", client.Message(err)), "")
}
