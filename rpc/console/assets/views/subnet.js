// A subnet: its usage, map, holders and reservations.

import { call, unless } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import * as ip from "../lib/ip.js";
import { getRegion, markRegions, reportedIn, shown } from "../lib/regions.js";
import { allTenants, may } from "../lib/session.js";
import { allocate, reserve } from "../ui/actions.js";
import { addressMap } from "../ui/addressmap.js";
import { badge, button, card, empty, figure, heading, labels, link, mono, muted, page, pager, primary, reportAge,
  stats } from "../ui/parts.js";
import { allocationTable, reportedTable, reservationTable } from "../ui/tables.js";
import { levelBits, zoomTo, zoomTrail } from "../ui/zoom.js";

function settings(subnet) {
  const pairs = {
    Gateway: subnet.gateway, Network: subnet.network, Strategy: subnet.strategy,
    Cooldown: subnet.cooldown && format.duration(subnet.cooldown),
    Ranges: subnet.ranges.join(", "), Excluded: subnet.exclude.join(", "), DNS: subnet.options?.dnsServers.join(", "),
    Driver: subnet.driver,
  };
  return Object.entries(pairs).map(([name, value]) => value && h("span.setting", null, name, " ", h("b", null, value)));
}

/** In a /64, the holders are seven levels down. This link goes straight to the first. */
function shortcut(area, first) {
  if (!first || area.width - area.bits <= levelBits) return null;
  const { width, first: value } = ip.parse(first.address);
  return h("a", { href: zoomTo(ip.cidr(ip.around(width, value, width - levelBits))) }, "Zoom to first holder");
}

/** A region's prefix has no holders here, so its page is the region's account of it. */
async function regional(scope, subnet) {
  const { reported } = subnet, { title, description, labels: own, usage } = shown(subnet);
  const region = reported && await getRegion(scope, subnet.region), inside = reportedIn(subnet, region);
  return [
    heading({
      trail: [subnet.block && link("block", subnet.block)], title, description, note: `Region ${subnet.region} gives out its addresses.`,
      tags: [mono(subnet.cidr), reportAge(reported), labels(own, subnet.inheritedLabels)],
    }),
    usage ? stats([
      figure("Used", usage.used, `${format.percent(usage.used, usage.total)} of ${format.count(usage.total)}, with those cooling`, "used"),
      figure("Free", reported.free, "in the region's subnets", "free"), figure("Not carved", reported.uncarved, "in no subnet yet"),
    ]) : h("section.card", null, empty("clock", "Usage unknown", "The region has not said what it has in this prefix.")),
    inside.length > 0 && card("Subnets in the region", region.omitted > 0 && muted(`Its report leaves out ${region.omitted}`),
      reportedTable(inside)),
  ];
}

/** @param {import("../lib/route.js").Route} route */
export async function subnet({ scope, name, params: { within } }) {
  const [{ subnet, usage }, map, held, pinned] = await Promise.all([
    call("GetSubnet", { ...scope, name }),
    call("MapSubnet", { ...scope, name, within }).catch(unless("permission_denied")),
    call("ListAllocations", { ...scope, subnet: name, within, allTenants: allTenants(), ...page("after") }),
    call("ListReservations", { ...scope, subnet: name, ...page("reserved", 20) }),
  ]);
  await markRegions(scope, [subnet]);
  if (subnet.region) return regional(scope, subnet);
  const whole = ip.parse(subnet.cidr), area = ip.parse(within ?? "") ?? whole;
  const part = (title, state, note) =>
    figure(title, usage[state], note ?? `${format.percent(usage[state], usage.total)} of ${format.count(usage.total)}`, state);
  return [
    heading({
      trail: [subnet.block && link("block", subnet.block)], title: subnet.name, note: settings(subnet), description: subnet.description,
      tags: [mono(subnet.cidr), subnet.draining && badge("draining", "warn"),
        subnet.delegatedTo && badge(`delegated to ${subnet.delegatedTo}`), labels(subnet.labels, subnet.inheritedLabels)],
      actions: may.allocate() && [button("Reserve", () => reserve(subnet)), primary("Allocate", () => allocate(subnet))],
    }),
    usage && stats([part("Used", "used"), part("Cooling", "cooling", "resting after release"),
      part("Reserved", "reserved", "not given out automatically"), part("Free", "free")]),
    map && card("Address map", h("div.actions", null, shortcut(area, held.allocations[0]), zoomTrail(whole, area)), addressMap(map.cells)),
    card("Allocations", within && muted(`in ${within}`),
      held.allocations.length ? allocationTable(held.allocations)
        : empty("subnet", "No addresses in use here", "Allocations appear as soon as they are made."),
      pager("after", held)),
    (pinned.reservations.length > 0 || page("reserved").pageToken) &&
      card("Reservations", null, reservationTable(pinned.reservations), pager("reserved", pinned)),
  ];
}
