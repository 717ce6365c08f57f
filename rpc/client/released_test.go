package client_test

import (
	"context"
	"crypto/tls"
	"iter"
	"log/slog"
	"time"

	v1 "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

// This file uses all that a release has exported, and must go on compiling. Only add to it.

func is[T any](...T) {}

type (
	listSpaces = func(context.Context, *v1.ListSpacesRequest) (*v1.ListSpacesResponse, error)
	importCall = func(context.Context, *v1.ImportRequest) (*v1.ImportResponse, error)

	methodsOf1dot0 interface {
		allotv1connect.IpamServiceClient
		allotv1connect.ClusterServiceClient
		allotv1connect.AuthServiceClient
		allotv1connect.DriverServiceClient
		AwaitClaim(context.Context, *v1.GetClaimRequest) (*v1.GetClaimResponse, error)
		Exported(context.Context, *v1.ExportRequest) iter.Seq2[*v1.ExportResponse, error]
		Follow(context.Context, *v1.WatchRequest) iter.Seq2[*v1.WatchResponse, error]
		Endpoints() []string
		Close()
	}
)

// Release 1.0.
var _ = func(c *client.Client, config client.Config) {
	is[func(client.Config) (*client.Client, error)](client.New)
	is[methodsOf1dot0](c)
	is[any](c.IpamServiceClient, c.ClusterServiceClient, c.AuthServiceClient, c.DriverServiceClient)

	is[[]string](config.Endpoints)
	is[*tls.Config](config.TLS)
	is[string](config.Token, config.Region, config.Tenant, config.Space, config.ClusterID)
	is[func(context.Context) (string, error)](config.TokenSource)
	is[bool](config.InsecureToken, config.Discover, config.FailFast, config.NoMerge)
	is[time.Duration](config.RetryFor, config.AttemptTimeout, client.MaxRetry, client.NoRetry)
	is[*slog.Logger](config.Logger)
	is[func(string, string) error](config.LoadCredentials)
	is[func(string) (string, error)](client.ReadToken)

	is[error](client.ErrNoToken, client.ErrPlainToken, client.ErrTLS, client.ErrUnreachable)
	is[func(error) *v1.ErrorDetail](client.Detail)
	is[func(error) bool](client.MaybeApplied, client.TooOld)
	is[func(error) string](client.Message, client.Reason, client.RequestID)
	is[func(*v1.OperationResult) error](client.OperationError)

	is[client.PageRequest](&v1.ListSpacesRequest{})
	is[client.PageResponse](&v1.ListSpacesResponse{})
	is[func(context.Context, listSpaces, *v1.ListSpacesRequest) iter.Seq2[*v1.ListSpacesResponse, error]](client.Pages)
	is[func(context.Context, listSpaces, *v1.ListSpacesRequest, func(*v1.ListSpacesResponse) []*v1.Space) iter.Seq2[*v1.Space,
		error]](client.Items)
	is[func(context.Context, importCall, int, func(int) *v1.ImportRequest, func(int, *v1.ImportResponse)) error](client.Rehearse)
}
