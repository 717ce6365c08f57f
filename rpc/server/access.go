package server

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/limit"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/region"
)

// identify says who sent a request. Without authentication, everyone is a cluster admin, but for regions and their parents.
func (s *Server) identify(r *http.Request) (auth.Identity, *apierr.Error) {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if credential = strings.TrimSpace(credential); s.auth == nil {
		return s.identifyOpenly(r, credential)
	}
	if credential == "" || !strings.EqualFold(scheme, "Bearer") {
		return auth.Identity{}, apierr.Anonymous(apierr.New(connect.CodeUnauthenticated, record.ReasonCredentialRequired,
			`this cluster needs a credential; send the header "Authorization: Bearer" and a token`))
	}
	// Verifying may take a while, and anyone can ask for it.
	verifying := s.publicLimiter.Open(limit.Peer(r.RemoteAddr))
	defer verifying.Close()
	if exceeded := verifying.Take(limit.Connections, 1); exceeded != nil {
		return auth.Identity{}, apierr.Anonymous(apierr.Overloaded(exceeded))
	}
	identity, err := s.auth.Authenticate(r.Context(), credential)
	if err == nil {
		err = identity.CheckBinding(r.TLS)
	}
	switch refusal, hasReason := errors.AsType[*record.Error](err); {
	case err == nil:
		return identity, nil
	case hasReason:
		return auth.Identity{}, apierr.Anonymous(apierr.Refused(refusal, nil))
	case errors.Is(err, auth.ErrRefused), errors.Is(err, auth.ErrOtherKind):
		return auth.Identity{}, apierr.Anonymous(apierr.New(connect.CodeUnauthenticated, record.ReasonCredentialRefused, "%v", err))
	}
	return identity, apierr.Anonymous(apierr.New(connect.CodeUnavailable, record.ReasonCredentialUnverifiable, "%v", err))
}

func (s *Server) identifyOpenly(r *http.Request, credential string) (auth.Identity, *apierr.Error) {
	f := s.checkSite(r)
	if rule := rules[r.URL.Path]; f == nil && credential != "" && (rule.forRegions || rule.forParents) {
		identity, err := auth.Sources{s.tokens, s.parents}.Authenticate(r.Context(), credential)
		if err == nil && (identity.Region() != "" || identity.Hops > 0) {
			return identity, nil
		}
		// A region that was taken for an admin would be served in another space than its own.
		if rule.forRegions && r.Header.Get(driver.RegionHeader) != "" || rule.forParents && region.IsAssertion(credential) {
			if errors.Is(err, auth.ErrUnverifiable) {
				return identity, apierr.New(connect.CodeUnavailable, record.ReasonCredentialUnverifiable, "%v", err)
			}
			return identity, apierr.New(connect.CodeUnauthenticated, record.ReasonCredentialRefused, "%v",
				cmp.Or(err, errors.New("the token is no region's")))
		}
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return auth.Identity{Subject: host, Tenant: record.Default, Role: record.ClusterAdmin}, f
}

// checkCall refuses a call that is beyond the caller's role, or beyond what a region or its parent may do.
func checkCall(o *call.Origin, r rule) *apierr.Error {
	refuse := func(format string, args ...any) *apierr.Error {
		return apierr.New(connect.CodePermissionDenied, record.ReasonOutOfScope, format+"; use another credential", args...)
	}
	switch name := o.Identity.Region(); {
	case name != "" && r.forRegions:
		return nil
	case name != "":
		return refuse("the token of region %q can only take, report and return its prefixes", name)
	case o.Identity.Hops > 0 && !r.forParents:
		return refuse("a parent cluster can only call AskRegions")
	}
	return o.CheckRole(r.role, o.Request.URL.Path)
}

// checkSite keeps web pages from a server that asks for no credential. A page can
// send it a request outright, or have its own host name resolve to loopback.
func (s *Server) checkSite(r *http.Request) *apierr.Error {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
	ip, _ := netip.ParseAddr(host)
	if !s.anyHost && host != "localhost" && !ip.IsLoopback() {
		return apierr.Anonymous(apierr.New(connect.CodePermissionDenied, record.ReasonForeignHost,
			"without authentication this node answers only to localhost and loopback addresses, not %.64q; use one, or set up credentials",
			r.Host))
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host {
		return apierr.Anonymous(apierr.New(connect.CodePermissionDenied, record.ReasonForeignOrigin,
			"without authentication this node takes no call from a page of %.64q", origin))
	}
	return nil
}

// protect guards what is no RPC, and tells next who asks.
func (s *Server) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o := &call.Origin{Request: r, Writer: w}
		f := s.enter(o, rule{role: record.Reader, control: true})
		if o.Ticket != nil {
			defer o.Ticket.Close()
		}
		if f == nil {
			next.ServeHTTP(w, r.WithContext(call.WithOrigin(r.Context(), o)))
			return
		}
		status := map[connect.Code]int{
			connect.CodeUnauthenticated: http.StatusUnauthorized, connect.CodePermissionDenied: http.StatusForbidden,
			connect.CodeResourceExhausted: http.StatusTooManyRequests,
		}[f.Code]
		http.Error(w, f.Message, cmp.Or(status, http.StatusServiceUnavailable))
	})
}

// rules has a rule for each RPC of the schema, by its path.
var rules = readRules()

// rule is what the server needs to know of an RPC before it reads the request.
type rule struct {
	role          record.Role
	write, stream bool
	// control marks what an operator needs during a flood. For a cluster admin, it has room of its own.
	control bool
	// forRegions marks all that a region's token may call, and forParents all that a parent cluster may.
	forRegions, forParents bool
	// resource is the request's first field if that is a message, as in CreateSubnet, and else nil. A question is none.
	resource protoreflect.FieldDescriptor
}

// readRules takes each RPC's role from its option. One without gets zero, which is refused to everyone.
func readRules() map[string]rule {
	rules := map[string]rule{}
	protoregistry.GlobalFiles.RangeFilesByPackage("allot.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				method := service.Methods().Get(j)
				rules["/"+string(service.FullName())+"/"+string(method.Name())] = ruleFor(method)
			}
		}
		return true
	})
	return rules
}

var regionCalls = []protoreflect.Name{"AllocateSubnet", "ReleaseSubnet", "ListGrants", "ConfirmGrants", "ReportRegion", "GetIdentity"}

func ruleFor(method protoreflect.MethodDescriptor) rule {
	options, _ := method.Options().(*descriptorpb.MethodOptions)
	role, _ := proto.GetExtension(options, pb.E_Role).(pb.Role)
	r := rule{
		role:   record.Role(role),
		write:  options.GetIdempotencyLevel() != descriptorpb.MethodOptions_NO_SIDE_EFFECTS,
		stream: method.IsStreamingServer(),
	}
	r.forRegions = slices.Contains(regionCalls, method.Name())
	r.forParents = method.Name() == "AskRegions"
	service := method.Parent().Name()
	r.control = r.role == record.ClusterAdmin || service == "ClusterService" || service == "AuthService" ||
		strings.Contains(string(method.Name()), "Tenant")
	if first := method.Input().Fields().ByNumber(1); first != nil && first.Message() != nil &&
		first.Cardinality() != protoreflect.Repeated && !r.forParents {
		r.resource = first
	}
	return r
}

// resourceIn returns the record that a request carries, or else the request itself.
func (r rule) resourceIn(request proto.Message) proto.Message {
	if r.resource == nil {
		return request
	}
	return request.ProtoReflect().Get(r.resource).Message().Interface()
}
