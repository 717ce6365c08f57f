// A block: what is carved from it, and what is free.

import { call, listAll, unless } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import * as ip from "../lib/ip.js";
import { markRegions, shown } from "../lib/regions.js";
import { may } from "../lib/session.js";
import { createSubnet } from "../ui/actions.js";
import { blockMap } from "../ui/blockmap.js";
import { button, card, empty, figure, heading, labels, link, meter, mono, page, pager, primary, stats, table } from "../ui/parts.js";
import { subnetTable } from "../ui/tables.js";
import { legend, zoomTrail } from "../ui/zoom.js";

const mostMaps = 8;

async function map(scope, block, children, whole, area, carve) {
  const request = { ...scope, block: block.name, direct: true, pageSize: 1000 };
  const [inside, above] = await Promise.all([call("ListSubnets", { ...request, within: ip.cidr(area) }),
    call("ListSubnets", { ...request, contains: ip.cidr(area) })]);
  await markRegions(scope, [...above.subnets, ...inside.subnets]);
  const pieces = [
    ...children.flatMap(({ name, cidrs }) => cidrs.map((cidr) => ({ kind: "block", name, prefix: ip.parse(cidr) }))),
    ...[above, inside].flatMap(({ subnets, usage }) =>
      subnets.map((s) => ({ kind: "subnet", name: s.name, prefix: ip.parse(s.cidr), ...shown(s, usage[s.name]) }))),
  ];
  return h("div.map", null, zoomTrail(whole, area), blockMap(area, pieces, inside.nextPageToken ? pieces.at(-1).prefix.last : null, carve),
    h("footer", null, legend({ used: "Subnet, stronger when fuller", carved: "Block", mixed: "Smaller pieces", free: "Free" })));
}

/** @param {import("../lib/route.js").Route} route */
export async function block({ scope, name, params }) {
  const [{ block, usage }, children, subnets, free] = await Promise.all([
    call("GetBlock", { ...scope, name }),
    listAll("ListBlocks", "blocks", { ...scope, parent: name }),
    call("ListSubnets", { ...scope, block: name, direct: true, ...page("after") }),
    call("ListFreePrefixes", { ...scope, block: name, ...page("free", 8) }).catch(unless("permission_denied")),
  ]);
  await markRegions(scope, subnets.subnets);
  const carve = may.plan() && ((cidr) => createSubnet({ block: name, cidr }));
  const zoom = ip.parse(params.within ?? "");
  const wholes = block.cidrs.map(ip.parse).filter((whole) => !zoom || ip.contains(whole, zoom));
  // Other tenants' pieces of a public block are hidden, and a map would show them as free.
  const complete = scope.space !== "public" || may.administer();
  const maps = complete ? await Promise.all(wholes.slice(0, mostMaps).map((whole) =>
    map(scope, block, children.blocks, whole, zoom ?? whole, carve))) : [];
  const amount = (title, value, ...rest) => ({ ...figure(title, value, ...rest), value: format.blockCount(value, usage.total) });
  return [
    heading({ trail: [block.parent && link("block", block.parent)], title: name,
      tags: [mono(block.cidrs.join(", ")), labels(block.labels, block.inheritedLabels)],
      description: block.description, actions: carve && primary("New subnet", () => carve()) }),
    usage && stats([
      amount("Addresses", usage.total, `in ${format.plural(block.cidrs.length, "prefix", "prefixes")}`),
      amount("Carved", usage.carved, `${format.percent(usage.carved, usage.total)} in subnets and blocks`, "carved"),
      amount("Free", usage.free, `${format.percent(usage.free, usage.total)} left to carve`, "free"),
    ]),
    h("div.split", null,
      maps.length > 0 && card("Block map", wholes.length > mostMaps && `The first ${mostMaps} prefixes`, maps),
      free && card("Free prefixes", null, free.cidrs.length ? table(free.cidrs, String, {
        Prefix: mono,
        Action: (cidr) => carve && button("Carve", () => carve(cidr), "quiet"),
      }) : empty("block", "Fully carved", "Nothing is left in this block."), pager("free", free))),
    children.blocks.length > 0 && card("Blocks", null, table(children.blocks, (b) => b.name, {
      Name: (b) => link("block", b.name),
      Prefix: (b) => mono(b.cidrs.join(", ")),
      Usage: (b) => meter(children.usage[b.name], ["carved"]),
    })),
    card("Subnets", null, subnets.subnets.length ? subnetTable(subnets)
      : empty("subnet", "No subnets here", "None is carved directly from this block."), pager("after", subnets)),
  ];
}
