// One address: who holds it, whom it is kept for, and who held it before.

import { call, unless } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import * as ip from "../lib/ip.js";
import { getRegion, markRegions, reportedIn, shown } from "../lib/regions.js";
import { allTenants, may } from "../lib/session.js";
import { allocate, release, reserve } from "../ui/actions.js";
import { stateOf } from "../ui/addressmap.js";
import { badge, button, card, empty, facts, heading, labels, link, mono, muted, page, pager, primary, reportAge, table,
  time } from "../ui/parts.js";
import { holder, reservationTable } from "../ui/tables.js";

const vacancies = {
  free: "This address is free.",
  cooling: "It was released lately, and rests before anyone else gets it.",
  reserved: "It is not given out automatically: it is reserved, excluded, outside the ranges or the gateway.",
  unusable: "It is the subnet's first or last address, which nobody gets.",
  used: "Another tenant holds it.",
  outside: "It lies in no subnet of this space.",
  unknown: "Nobody in this tenant holds it.",
};

const holding = (a) => facts({
  Owner: holder(a), Tenant: allTenants() && a.tenant, Hostname: a.hostname, MAC: mono(a.mac), Host: a.host,
  Labels: labels(a.labels, a.inheritedLabels),
  Description: a.description,
  "Attached to": a.fixedAddress && [mono(a.fixedAddress), muted(` in ${a.fixedSpace}`)],
  "Also attached to": a.moreTargets?.map((target) => `${target.address} in ${target.space}`).join(", "),
  Members: a.members?.map((member) => (member.interface ? `${member.owner} (${member.interface})` : member.owner)).join(", "),
  "Replaced by": a.replacedBy && link("address", a.replacedBy), Replaces: a.replaces && link("address", a.replaces),
  Since: time(a.createTime), Expires: time(a.expireTime) ?? "Never", "Changed by": a.changedBy,
});

const outcomes = { END_CAUSE_TRANSFERRED: "handed to another holder", END_CAUSE_MOVED: "moved to another space" };
const outcome = (cause) => outcomes[cause] ?? words(cause, "END_CAUSE_");

const history = (entries) => table(entries, (entry) => `${entry.allocation.revision} ${entry.endRevision}`, {
  Owner: (entry) => holder(entry.allocation),
  Hostname: (entry) => entry.allocation.hostname,
  MAC: (entry) => mono(entry.allocation.mac),
  From: (entry) => time(entry.allocation.createTime),
  Until: (entry) => time(entry.endTime),
  Outcome: (entry) => entry.endTime ? [badge(outcome(entry.endCause)), entry.endedBy && muted(` by ${entry.endedBy}`)]
    : badge("holds it now", "good"),
});

/** Only the region knows who holds one of its addresses. */
async function regional(scope, subnet, prefix) {
  const address = ip.address(prefix), { title } = shown(subnet);
  const inside = reportedIn(subnet, subnet.reported && await getRegion(scope, subnet.region));
  const there = inside.find((p) => ip.contains(ip.parse(p.cidr), prefix));
  return [
    heading({
      trail: [subnet.block && link("block", subnet.block), link("subnet", subnet.name, title)], title: address,
      tags: reportAge(subnet.reported), note: there ? `In ${there.cidr}, the region's subnet ${there.name}` : `In ${subnet.cidr}`,
    }),
    card("Holder", null, empty("subnet", `Region ${subnet.region} has this address`,
      ["To see who holds it, run ", h("code", null, `allot ip lookup ${address} --all-regions`), "."])),
  ];
}

/** @param {import("../lib/route.js").Route} route */
export async function address({ scope, name, params }) {
  const prefix = ip.parse(name);
  if (!prefix || prefix.bits !== prefix.width) throw new Error(`${name} is not an IP address.`);
  const address = ip.address(prefix), within = ip.cidr(prefix);
  const [{ subnets: [subnet] }, { allocations: [allocation] }, past, pinned] = await Promise.all([
    call("ListSubnets", { ...scope, contains: address }),
    call("ListAllocations", { ...scope, within, allTenants: allTenants() }),
    call("ListHistory", { ...scope, address, ...page("after") }),
    call("GetReservation", { ...scope, address }).catch(unless("not_found")),
  ]);
  if (subnet) await markRegions(scope, [subnet]);
  if (subnet?.region) return regional(scope, subnet, prefix);
  const map = subnet && !allocation && await call("MapSubnet", { ...scope, name: subnet.name, within }).catch(unless("permission_denied"));
  const state = allocation ? "used" : map ? stateOf(map.cells[0].usage) : subnet ? "unknown" : "outside";
  const usable = may.allocate() && subnet && state !== "unusable";
  return [
    heading({
      trail: [subnet?.block && link("block", subnet.block), subnet && link("subnet", subnet.name)], title: address,
      tags: [(allocation || map) && h("span.badge", null, h(`i.swatch.${state}`), state), address === subnet?.gateway && badge("gateway"),
        allocation?.floating && badge("floating"), allocation?.leaving && badge("leaving", "warn")],
      note: subnet && `In ${subnet.cidr}`,
      actions: usable && [
        !pinned && button("Reserve", () => reserve(subnet, address)),
        allocation ? button("Release", () => release(allocation), "danger") : primary("Allocate", () => allocate(subnet, address)),
      ],
    }),
    card("Holder", null, allocation ? holding(allocation) : empty("subnet", "No holder", vacancies[state])),
    pinned && card("Reservation", null, reservationTable([pinned.reservation])),
    card("History", null, past.entries.length ? history(past.entries)
      : empty("clock", params.after ? "No more history" : "No history", "No holder of this address is on record."), pager("after", past)),
  ];
}
