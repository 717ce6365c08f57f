// Package provider has allot's resources and data sources. Their schemas come from the API's descriptors, and one
// implementation serves all resources: a kind says only what is particular to it.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/allot-ipam/allot/cmd/internal/duration"
	"github.com/allot-ipam/allot/rpc/client"
)

// Source is the provider's address. Its host is only a name: the provider is installed from a filesystem mirror.
const Source = "allot.local/allot-ipam/allot"

var settings = []attribute{
	{name: "workspace", doc: "The name that marks what this state owns. Resources need it, and no two states may share one."},
	{name: "server", doc: "URLs or host:port of nodes, separated by commas. Default: 127.0.0.1:7420."},
	{name: "token", doc: "The bearer token.", sensitive: true},
	{name: "token_file", doc: "The file with the token, which is read for every call. It wins over token."},
	{name: "ca_file", doc: "Trust the authorities in this PEM file, and take host:port for https."},
	{name: "tenant", doc: "The tenant to act as. Default: the token's own."},
	{name: "space", doc: `The space of whatever names none. Default: "default".`},
	{name: "cluster_id", doc: "Refuse to talk to any cluster but this one."},
	{name: "timeout", doc: "How long one call is retried. Default, and at most: 30s."},
	{name: "discover", doc: "If true, also use the members that the servers advertise."},
	{name: "insecure_token", doc: "If true, send the token even over plain http to another machine."},
}

type allot struct{}

// New returns the provider.
func New() framework.Provider { return allot{} }

func (allot) Metadata(_ context.Context, _ framework.MetadataRequest, resp *framework.MetadataResponse) {
	resp.TypeName = "allot"
}

func (allot) Schema(_ context.Context, _ framework.SchemaRequest, resp *framework.SchemaResponse) {
	resp.Schema = schema.Schema{Attributes: schemasOf[schema.Attribute](settings)}
}

func (allot) Configure(_ context.Context, req framework.ConfigureRequest, resp *framework.ConfigureResponse) {
	s, err := connect(objectOf(req.Config.Raw))
	if !failed(&resp.Diagnostics, "Cannot configure the provider", err) {
		resp.ResourceData, resp.DataSourceData = s, s
	}
}

func (allot) Resources(context.Context) (all []func() resource.Resource) {
	for _, k := range kinds() {
		all = append(all, func() resource.Resource { return &managed{kind: k} })
	}
	return all
}

func (allot) DataSources(context.Context) (all []func() datasource.DataSource) {
	for _, q := range queries() {
		all = append(all, func() datasource.DataSource { return &source{query: q} })
	}
	return all
}

func connect(given object) (*session, error) {
	set := map[string]string{}
	for _, a := range settings {
		if given[a.name] == (unknown{}) {
			return nil, fmt.Errorf("%s is not known until the apply: make what it comes from first, with -target", a.name)
		}
		set[a.name] = cmp.Or(text(given[a.name]), os.Getenv("ALLOT_"+strings.ToUpper(a.name)))
	}
	if text(given["token"]) != "" {
		set["token_file"] = text(given["token_file"]) // No variable wins over an attribute.
	}
	config := client.Config{
		Endpoints: strings.Fields(strings.ReplaceAll(cmp.Or(set["server"], "127.0.0.1:7420"), ",", " ")),
		Tenant:    set["tenant"], ClusterID: set["cluster_id"],
	}
	if set["token_file"] == "" {
		config.Token = set["token"]
	}
	var err error
	for name, target := range map[string]*bool{"discover": &config.Discover, "insecure_token": &config.InsecureToken} {
		if *target, err = strconv.ParseBool(cmp.Or(set[name], "false")); err != nil {
			return nil, fmt.Errorf("%s is %q: give true or false", name, set[name])
		}
	}
	if config.RetryFor, err = duration.Parse(cmp.Or(set["timeout"], "30s")); err != nil || config.RetryFor > client.MaxRetry {
		return nil, errors.New("timeout must be a duration of at most 30s")
	}
	if err := config.LoadCredentials(set["ca_file"], set["token_file"]); err != nil {
		return nil, err
	}
	api, err := client.New(config)
	return &session{api: api, workspace: set["workspace"], space: cmp.Or(set["space"], "default")}, err
}

func failed(diagnostics *diag.Diagnostics, summary string, err error) bool {
	if err != nil {
		diagnostics.AddError(summary, strings.TrimSpace(err.Error()+"\n\n"+client.Reason(err)))
	}
	return err != nil
}
