package provider

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// ModifyPlan makes the whole plan from the configuration and the prior state.
func (m *managed) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() || m.s == nil {
		return
	}
	config, prior := objectOf(req.Config.Raw), objectOf(req.State.Raw)
	for _, label := range []string{markLabel, instanceLabel} {
		if as[object](config["labels"])[label] != nil {
			resp.Diagnostics.AddAttributeError(path.Root("labels"), "Reserved label", fmt.Sprintf("The provider sets %s itself.", label))
			return
		}
	}
	if config["space"] == nil {
		config["space"] = m.s.space
	}
	compared, err := m.withSubnetName(ctx, config, prior)
	if failed(&resp.Diagnostics, "Cannot plan the "+m.name, err) {
		return
	}
	plan := object{}
	for _, a := range m.attributes {
		plan[a.name] = a.planned(config, prior)
		if prior != nil && m.replaces(a, config, compared) {
			resp.RequiresReplace.Append(path.Root(a.name))
		}
	}
	if prior == nil || m.update != nil && !m.bare && (prior["managed_by"] != m.s.mark() || prior["instance"] == "") {
		plan["managed_by"], plan["instance"] = m.s.mark(), unknown{}
	}
	resp.Plan.Raw = toTerraform(req.Plan.Raw.Type(), plan)
	if len(resp.RequiresReplace) > 0 {
		return // Terraform asks again, without the prior state.
	}
	if prior != nil && prior["name"] != plan["name"] {
		m.s.renames.Store(rename{m.name, text(prior["space"]), text(prior["name"])}, plan["name"])
	}
	m.refuseTwins(ctx, req, resp, plan, prior)
}

// withSubnetName returns prior with its subnet's name in place of a CIDR that config no longer uses, since that is no move.
func (m *managed) withSubnetName(ctx context.Context, config, prior object) (object, error) {
	if !prefixOf(prior["subnet"]).IsValid() || config["subnet"] == prior["subnet"] {
		return prior, nil
	}
	record, err := m.current(ctx, prior)
	return with(prior, pick(record, "subnet")), err
}

func (a attribute) planned(config, prior object) any {
	wanted, had := config[a.name], prior[a.name]
	switch {
	case wanted != nil && had != nil && same(a.name, wanted, had):
		return had
	case wanted != nil || !a.computed():
		return wanted
	case prior != nil && (a.stays == nil || a.stays(config, prior)):
		return had
	}
	return unknown{}
}

func (a attribute) changesInPlace(config, prior object) bool {
	return a.inPlace != nil && a.inPlace(config, prior)
}

func (m *managed) replaces(a attribute, config, prior object) bool {
	wanted, had := config[a.name], prior[a.name]
	switch {
	case !a.fixed || agrees(a.name, wanted, prior) || a.changesInPlace(config, prior):
		return false
	case wanted == nil && a.computed(), a.mode == input && had == nil: // An import cannot tell how a record was made.
		return false
	}
	// What a resource refers to is planned before it.
	named := rename{a.follows, text(prior["space"]), text(had)}
	if a.follows == "space" {
		named.space = ""
	}
	newName, renamed := m.s.renames.Load(named)
	return !renamed || newName != wanted
}

// refuseTwins fails the plan if another resource has, or would adopt, the same record. An apply does not show the
// provider the resources that stay as they are, so it could not tell their records from those that a crash has left.
func (m *managed) refuseTwins(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse, plan, record object) {
	// A forced replacement is planned twice, and private data is all that links the second time to the first.
	ticket, _ := req.Private.GetKey(ctx, "ticket")
	if record != nil || ticket == nil {
		ticket = []byte(strconv.Quote(rand.Text()))
	}
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, "ticket", ticket)...)
	if record == nil {
		config := objectOf(req.Config.Raw)
		naming := append([]string{"owner", "interface", "subnet", "network", "family", "mac"}, m.key...)
		if slices.ContainsFunc(naming, func(name string) bool { return config[name] == unknown{} }) {
			return
		}
		var err error
		record, err = m.existing(ctx, plan)
		if failed(&resp.Diagnostics, "Cannot plan the "+m.name, err) || record["managed_by"] != m.s.mark() {
			return
		}
	}
	if first, _ := m.s.planned.LoadOrStore(m.id(record), string(ticket)); first != string(ticket) {
		failed(&resp.Diagnostics, "Cannot plan the "+m.name, m.errShared(record))
	}
}
