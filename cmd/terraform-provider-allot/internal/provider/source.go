package provider

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1/comments"
	"github.com/allot-ipam/allot/rpc/client"
)

// A query is one type of data source. Its arguments are the fields of a call's request, and its results those of the reply.
type query struct {
	name, method, doc string
	record            string // The field of the reply whose own fields are results too.
	items             string // The field of the reply that is gathered from all pages, and is then the only result.
}

func queries() []query {
	all := []query{
		{name: "address", method: "Lookup", record: "allocation", doc: "Who holds an address."},
		{name: "addresses", method: "ListAllocations", items: "allocations", doc: "The held addresses that pass every filter."},
		{name: "subnets", method: "ListSubnets", items: "subnets", doc: "The subnets that pass every filter."},
		{name: "search", method: "Search", doc: "The records of any kind that fit a text."},
		{name: "free_prefixes", method: "ListFreePrefixes", doc: "The first free prefixes of a block. Reading them does not take them."},
	}
	for title := range strings.FieldsSeq("Space Block Network Subnet Policy Pool Reservation Claim") {
		name := strings.ToLower(title)
		all = append(all, query{name: name, method: "Get" + title, record: name, doc: "One " + name + "."})
	}
	return all
}

func (q query) attributes() (all []attribute) {
	add := func(field protoreflect.FieldDescriptor, m mode) {
		name := nameOf(field)
		if !slices.ContainsFunc(all, func(a attribute) bool { return a.name == name }) {
			all = append(all, attribute{name: name, field: field, mode: m})
		}
	}
	method, _ := reflect.TypeFor[*client.Client]().MethodByName(q.method)
	fields := func(message reflect.Type) []protoreflect.FieldDescriptor {
		return fieldsOf(describe(reflect.Zero(message).Interface().(proto.Message)))
	}
	for _, field := range fields(method.Type.In(2)) {
		switch name := nameOf(field); {
		case name == "space":
			all = append(all, attribute{name: name, doc: "The space to look in. Default: the provider's."})
		case slices.Contains(strings.Fields("tenant consistency min_revision if_revision page_token wait"), name):
		case name == "page_size" && q.items != "":
		case strings.HasPrefix(comments.Of(string(field.FullName())), "Required"):
			add(field, required)
		default:
			add(field, optional)
		}
	}
	for _, field := range fields(method.Type.Out(0)) {
		switch name := nameOf(field); {
		case name == q.record:
			for _, inner := range fieldsOf(field.Message()) {
				add(inner, output)
			}
		case name == q.items || q.items == "" && name != "header" && name != "next_page_token":
			add(field, output)
		}
	}
	return all
}

// source is a data source of any type.
type source struct {
	query
	s *session
}

func (d *source) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "allot_" + d.name
}

func (d *source) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{Description: d.doc, Attributes: schemasOf[schema.Attribute](d.attributes())}
}

func (d *source) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.s = as[*session](req.ProviderData)
}

func (d *source) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	state := objectOf(req.Config.Raw)
	request := with(state, nil)
	if request["space"] == nil {
		request["space"] = d.s.space
	}
	var err error
	reply := object{}
	if d.items != "" {
		reply[d.items], err = d.s.list(ctx, d.method, request, d.items)
	} else {
		reply, err = d.s.call(ctx, d.method, request)
	}
	if failed(&resp.Diagnostics, "Cannot read allot_"+d.name, err) {
		return
	}
	reply = with(reply, as[object](reply[d.record]))
	for _, a := range d.attributes() {
		if a.mode == output {
			state[a.name] = reply[a.name]
		}
	}
	resp.State.Raw = toTerraform(req.Config.Raw.Type(), state)
}
