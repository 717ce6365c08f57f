// The lists that several views share.

import { h } from "../lib/dom.js";
import { reportedUsage, shown } from "../lib/regions.js";
import { allTenants, may } from "../lib/session.js";
import { release, unreserve } from "./actions.js";
import { badge, describe, labels, link, meter, mono, muted, reportAge, table, time } from "./parts.js";

export const holder = (record) => record.owner && [link("search", record.owner), record.interface && muted(` ${record.interface}`)];
export const vlan = (subnet) => String(subnet.vlan || "");
export const subnetMeter = (usage) => meter(usage, ["used", "cooling", "reserved"]);

const rowAction = (verb, record, act) =>
  may.allocate() && h("button.button.quiet", { type: "button", "aria-label": `${verb} ${record.address}`, onclick: () => act(record) },
    verb);

export const allocationTable = (allocations, { showSubnet } = {}) => table(allocations, (a) => a.address, {
  Address: (a) => [link("address", a.address), a.floating && badge("floating"), a.leaving && badge("leaving", "warn")],
  Subnet: (a) => showSubnet && link("subnet", a.subnet),
  Tenant: (a) => allTenants() && a.tenant,
  Owner: holder,
  Hostname: (a) => a.hostname,
  MAC: (a) => mono(a.mac),
  Labels: (a) => labels(a.labels),
  Expires: (a) => time(a.expireTime),
  Action: (a) => rowAction("Release", a, release),
});

export const reservationTable = (reservations) => table(reservations, (r) => r.address, {
  Address: (r) => /[-/]/.test(r.address) ? mono(r.address) : link("address", r.address),
  Owner: holder,
  MAC: (r) => mono(r.mac),
  Labels: (r) => labels(r.labels),
  Since: (r) => time(r.createTime),
  Action: (r) => rowAction("Remove", r, unreserve),
});

export const subnetTable = ({ subnets, usage }) => table(subnets, (s) => s.name, {
  Name: (s) => link("subnet", s.name, shown(s).title),
  Prefix: (s) => mono(s.cidr),
  VLAN: vlan,
  Description: (s) => describe(shown(s).description),
  Labels: (s) => labels(shown(s).labels),
  Usage: (s) => subnetMeter(shown(s, usage[s.name]).usage),
  Report: (s) => s.region && reportAge(s.reported),
});

/** Subnets that a region has reported. They have no pages here. */
export const reportedTable = (prefixes) => table(prefixes, (p) => p.cidr, {
  Name: (p) => p.name,
  Prefix: (p) => mono(p.cidr),
  Description: (p) => describe(p.description),
  Labels: (p) => labels(p.labels),
  Usage: (p) => subnetMeter(reportedUsage(p)),
});
