// The plan: blocks and subnets as a tree, with their usage.

import { call, listAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import * as ip from "../lib/ip.js";
import { may } from "../lib/session.js";
import { createSubnet } from "../ui/actions.js";
import { icon } from "../ui/icons.js";
import { badge, card, describe, empty, figure, heading, labels, link, meter, mono, muted, nearlyFull, page, pager, primary, stats,
  table } from "../ui/parts.js";
import { subnetMeter, vlan } from "../ui/tables.js";

const pageSize = 200;
/** The names of the blocks that the user has opened or closed. */
const toggled = new Set();

/** Rows in tree order. Of the blocks, a page has those above its subnets and those that start among them, after from. */
function rows(blocks, subnets, from) {
  const node = (kind, record, parent, cidrs, usage) =>
    ({ kind, record, parent, cidrs, usage: usage[record.name], prefix: ip.parse(cidrs[0] ?? "::/0"), children: [] });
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
    const open = (item.children.length <= pageSize) !== toggled.has(item.record.name);
    return [{ ...item, depth, open }, ...open ? flatten(item, depth + 1) : []];
  });
  return flatten(root, 0);
}

function name({ kind, record, depth, open, children }) {
  const onclick = () => {
    if (!toggled.delete(record.name)) toggled.add(record.name);
    dispatchEvent(new Event("allot:refresh"));
  };
  return h(`span.branch.${kind}`, null, Array.from({ length: depth }, () => h("i.indent")),
    children.length ? h("button.twist", { type: "button", "aria-expanded": String(open), "aria-label": `Contents of ${record.name}`,
      onclick }, icon("chevron")) : h("i.twist"),
    icon(kind), link(kind, record.name), record.draining && badge("draining", "warn"), record.delegatedTo && badge("delegated"));
}

function summary(blocks, subnets, partial) {
  const usages = Object.values(subnets.usage);
  const v4 = subnets.subnets.filter((s) => !s.cidr.includes(":")).map((s) => subnets.usage[s.name]).filter(Boolean);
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
  const items = rows(blocks, subnets, params.after && ip.parse(params.from ?? ""));
  if (!items.length && !params.after) {
    const advice = may.plan() ? ["Create one, or bring a spreadsheet with ", h("code", null, "allot import"), "."]
      : "An admin of this tenant can create one.";
    return [top, h("section.card", null, empty("subnet", "No subnets yet", ["Addresses are given out from subnets. ", advice], create()))];
  }
  return [top, summary(blocks, subnets, params.after || subnets.nextPageToken),
    card("Blocks and subnets", null, table(items, (item) => `${item.kind} ${item.record.name}`, {
      Name: name,
      Prefix: (item) => mono(item.cidrs.join(", ")),
      VLAN: ({ record }) => vlan(record),
      Description: (item) => describe(item.record.description),
      Labels: (item) => labels(item.record.labels),
      Addresses: ({ kind, usage }) => usage && (kind === "block" ? muted(`${format.blockCount(usage.carved, usage.total)} carved`)
        : [format.count(usage.used), muted(` of ${format.count(usage.total)}`)]),
      Usage: ({ kind, usage }) => kind === "block" ? meter(usage, ["carved"]) : subnetMeter(usage),
    }), pager("after", subnets, { from: subnets.subnets.at(-1)?.cidr }))];
}
