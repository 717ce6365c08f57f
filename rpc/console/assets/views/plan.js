// The plan: blocks and subnets as a tree, with their usage.

import { call, listAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import * as ip from "../lib/ip.js";
import { getRegion, markRegions, reportedIn, reportedUsage, shown } from "../lib/regions.js";
import { may } from "../lib/session.js";
import { createSubnet } from "../ui/actions.js";
import { icon } from "../ui/icons.js";
import { badge, card, describe, empty, figure, heading, labels, link, meter, mono, muted, nearlyFull, page, pager, primary, reportAge,
  stats, table } from "../ui/parts.js";
import { subnetMeter, vlan } from "../ui/tables.js";

const pageSize = 200;
/** Each open region takes a call, so a page with more starts with them closed. */
const mostOpenRegions = 8;
/** The keys of the rows that the user has opened or closed. */
const toggled = new Set();
const keyOf = ({ kind, record }) => `${kind} ${kind === "reported" ? record.cidr : record.name}`;

/** Rows in tree order. Of the blocks, a page has those above its subnets and those that start among them, after from. */
function rows(blocks, subnets, from) {
  const node = (kind, record, parent, cidrs, usage) =>
    ({ kind, record, parent, cidrs, ...shown(record, usage[record.name]), prefix: ip.parse(cidrs[0] ?? "::/0"), children: [] });
  const byName = new Map(blocks.blocks.map((b) => [b.name, node("block", b, b.parent, b.cidrs, blocks.usage)]));
  const leaves = subnets.subnets.map((s) => node("subnet", s, s.block, [s.cidr], subnets.usage));
  const onPage = ({ prefix }) =>
    (!from || ip.compare(prefix, from) > 0) && (!subnets.nextPageToken || ip.compare(prefix, leaves.at(-1).prefix) <= 0);
  const root = { children: [] }, placed = new Set();
  function place(item) {
    if (placed.has(item)) return;
    placed.add(item);
    const parent = byName.get(item.parent);
    (parent ?? root).children.push(item);
    if (parent) place(parent);
  }
  [...leaves, ...[...byName.values()].filter(onPage)].forEach(place);
  const flatten = ({ children }, depth) => children.sort((a, b) => ip.compare(a.prefix, b.prefix)).flatMap((item) => {
    const open = (item.children.length <= pageSize) !== toggled.has(keyOf(item));
    return [{ ...item, depth, open }, ...open ? flatten(item, depth + 1) : []];
  });
  return flatten(root, 0);
}

/** Puts the subnets that regions have reported beneath their prefixes. */
async function withReported(scope, items) {
  const holders = new Set(items.map(({ record }) => record.region).filter(Boolean)), asked = new Map();
  return (await Promise.all(items.map(async (item) => {
    const { region, reported } = item.record;
    if (reported?.kind !== "block") return item;
    if ((holders.size <= mostOpenRegions) === toggled.has(keyOf(item))) return { ...item, open: false, folds: true };
    if (!asked.has(region)) asked.set(region, getRegion(scope, region));
    const inside = reportedIn(item.record, await asked.get(region)).map((p) =>
      ({ kind: "reported", record: p, cidrs: [p.cidr], ...shown(p, reportedUsage(p)), depth: item.depth + 1, children: [] }));
    return [{ ...item, open: true, folds: inside.length > 0 }, ...inside];
  }))).flat();
}

function name(item) {
  const { kind, record, title, depth, open, folds, children } = item, afar = kind === "reported";
  const onclick = () => {
    if (!toggled.delete(keyOf(item))) toggled.add(keyOf(item));
    dispatchEvent(new Event("allot:refresh"));
  };
  return h(`span.branch.${kind}`, null, Array.from({ length: depth }, () => h("i.indent")),
    folds || children.length ? h("button.twist", { type: "button", "aria-expanded": String(open), "aria-label": `Contents of ${title}`,
      onclick }, icon("chevron")) : h("i.twist"),
    icon(afar ? "subnet" : kind), afar ? title : link(kind, record.name, title), record.draining && badge("draining", "warn"),
    record.region ? reportAge(record.reported) : record.delegatedTo && badge("delegated"));
}

function summary(blocks, subnets, partial) {
  const usagesOf = (list) => list.map((s) => shown(s, subnets.usage[s.name]).usage).filter(Boolean);
  const usages = usagesOf(subnets.subnets), v4 = usagesOf(subnets.subnets.filter((s) => !s.cidr.includes(":")));
  const total = (list, field) => format.sum(list.map((usage) => usage[field]));
  const tight = usages.filter(nearlyFull).length;
  const note = (text) => partial ? "on this page" : text;
  return stats([
    figure("Subnets", subnets.subnets.length, note(`and ${format.plural(blocks.blocks.length, "block")}`)),
    figure("Addresses in use", total(usages, "used"), note(`${format.count(total(usages, "cooling"))} more cooling`)),
    figure("Free IPv4 addresses", total(v4, "free"), note(`of ${format.count(total(v4, "total"))} in subnets`)),
    figure("Nearly full", tight, note("with under 10% free")),
  ]);
}

/** @param {import("../lib/route.js").Route} route */
export async function plan({ scope, params }) {
  const [blocks, subnets] = await Promise.all([listAll("ListBlocks", "blocks", scope),
    call("ListSubnets", { ...scope, ...page("after", pageSize) })]);
  const create = () => may.plan() && primary("New subnet", () => createSubnet());
  const top = heading({ title: "Address plan", note: `Blocks and subnets of the space ${scope.space || "default"}`, actions: create() });
  await markRegions(scope, subnets.subnets);
  const items = await withReported(scope, rows(blocks, subnets, params.after && ip.parse(params.from ?? "")));
  if (!items.length && !params.after) {
    const advice = may.plan() ? ["Create one, or bring a spreadsheet with ", h("code", null, "allot import"), "."]
      : "An admin of this tenant can create one.";
    return [top, h("section.card", null, empty("subnet", "No subnets yet", ["Addresses are given out from subnets. ", advice], create()))];
  }
  return [top, summary(blocks, subnets, params.after || subnets.nextPageToken),
    card("Blocks and subnets", null, table(items, keyOf, {
      Name: name,
      Prefix: (item) => mono(item.cidrs.join(", ")),
      VLAN: ({ record }) => vlan(record),
      Description: (item) => describe(item.description),
      Labels: (item) => labels(item.labels),
      Addresses: ({ kind, usage }) => usage && (kind === "block" ? muted(`${format.blockCount(usage.carved, usage.total)} carved`)
        : [format.count(usage.used), muted(` of ${format.count(usage.total)}`)]),
      Usage: ({ kind, usage }) => kind === "block" ? meter(usage, ["carved"]) : subnetMeter(usage),
    }), pager("after", subnets, { from: subnets.subnets.at(-1)?.cidr }))];
}
