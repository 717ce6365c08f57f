// The small parts that views are made of.

import { h, svg } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { current, href, withParams } from "../lib/route.js";
import { icon } from "./icons.js";

export const link = (view, name, text = name) => h(view === "address" ? "a.mono" : "a", { href: href(view, name) }, text);
export const mono = (text) => text && h("span.mono", null, text);
export const muted = (text) => h("span.muted", null, text);
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, null, text);
export const time = (timestamp) => timestamp && h("time", { datetime: timestamp, title: timestamp }, format.date(timestamp));
export const button = (label, onclick, kind = "plain") => h(`button.button.${kind}`, { type: "button", onclick }, label);
export const primary = (label, onclick) => button([icon("plus"), label], onclick, "primary");

/** The age of a region's account of a prefix. A region that has none to give is marked too. */
export function reportAge(reported) {
  if (!reported?.reportTime) return h("span.badge.warn.age", null, "not reported yet");
  const seconds = Math.max(1, Math.round((Date.now() - Date.parse(reported.reportTime)) / 1000));
  return h(`span.badge.age.${seconds > 60 ? "warn" : "plain"}`, { title: reported.reportTime },
    `reported ${format.duration(`${seconds}s`)} ago`);
}

/** @param {Object<string, string>} map */
export function labels(own, inherited) {
  const chip = (tag, key, value, source = "") =>
    h(tag, { href: href("search", `${key}=${value}`), title: `${key}=${value}${source}` }, muted(`${key}=`), value);
  const chips = [...Object.entries(own ?? {}).map(([key, value]) => chip("a.label", key, value)),
    ...Object.entries(inherited ?? {}).map(([key, l]) => chip("a.label.inherited", key, l.value, `, from ${l.kind} ${l.name}`))];
  return chips.length > 0 && h("span.labels", null, chips);
}

/** A description on one line, for a table. */
export const describe = (text) => text && h("span.summary", { title: text }, text);

/** A page's heading. trail has links to what it lies in, or is left out at the top. */
export function heading({ trail, title, tags, note, description, actions }) {
  const crumbs = trail && [h("a", { href: href("plan") }, "Address plan"), ...trail].filter(Boolean);
  return h("header.heading", null,
    h("div", null,
      crumbs && h("nav.trail", { "aria-label": "Breadcrumb" }, crumbs.map((crumb) => [crumb, icon("chevron")])),
      h("div.title", null, h("h1", { tabindex: -1 }, title), tags),
      description && h("p.description", null, description),
      note && h("p.muted", null, note)),
    h("div.actions", null, actions));
}

export const card = (title, aside, ...content) =>
  h("section.card", { "data-key": title, "aria-label": title }, h("header", null, h("h2", null, title), aside), content);

export const empty = (symbol, title, text, action) =>
  h("div.empty", null, icon(symbol), h("h3", null, title), h("p.muted", null, text), action);

/** The server's own words and reason. */
export const problem = (error) =>
  h("div.problem", { role: "alert" }, icon("alert"),
    h("div", null, h("p", null, error.message), error.reason && h("code", null, error.reason)));

/** @param {Object<string, import("../lib/dom.js").Child>} pairs Those with no value are left out. */
export const facts = (pairs) =>
  h("dl.facts", null, Object.entries(pairs).map(([name, value]) => value && [h("dt", null, name), h("dd", null, value)]));

/** @param {{name: string, value: string, title?: string, note?: string, state?: string}[]} items */
export const stats = (items) => h("div.stats", null, items.map(({ name, value, title, note, state }) =>
  h("div.stat", null, h("span.name", null, state && h(`i.swatch.${state}`), name), h("strong", { title }, value), muted(note))));

/** A count for stats, with its exact value as a tooltip. */
export const figure = (name, value, note, state) => ({ name, value: format.count(value), title: format.exact(value), note, state });

/** Under a tenth of what a subnet can give out is free. */
export const nearlyFull = ({ used, cooling, free }) => BigInt(free) * 10n < format.sum([used, cooling, free]);

/** A bar of the given parts of usage.total, and the share of the first. Any of the first at all shows as a sliver. */
export function meter(usage, parts) {
  if (!usage) return null;
  let x = 0;
  const bars = parts.filter((part) => usage[part] !== "0").map((part) => {
    const width = Math.max(format.share(usage[part], usage.total), part === parts[0] ? 1.5 : 0);
    x += width;
    return svg("rect", { class: part, x: `${x - width}%`, width: `${width}%`, height: "100%" });
  });
  const amount = parts[0] === "carved" ? format.blockCount : format.exact;
  const tight = parts[0] === "used" && nearlyFull(usage);
  return h(tight ? "span.meter.tight" : "span.meter",
    { title: [...parts, "free"].map((part) => `${amount(usage[part], usage.total)} ${part}`).join(", ") },
    svg("svg", { "aria-hidden": "true" }, bars), h("span", null, format.percent(usage[parts[0]], usage.total)));
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} key
 * @param {Object<string, (item: T) => import("../lib/dom.js").Child>} columns By heading. One that no item fills is left out.
 */
export function table(items, key, columns) {
  const filled = Object.entries(columns).map(([name, cell]) => ({ name, cells: items.map(cell) }))
    .filter(({ cells }) => cells.some(Boolean));
  return h("div.scroll", null, h("table", null,
    h("thead", null, h("tr", null, filled.map(({ name }) => h("th", { scope: "col", "data-key": name }, name)))),
    h("tbody", null, items.map((item, row) =>
      h("tr", { "data-key": key(item) }, filled.map(({ name, cells }) => h("td", { "data-key": name }, cells[row])))))));
}

/** The fields that ask for the page whose token is in the route's param. */
export const page = (param, pageSize = 50) => ({ pageSize, pageToken: current().params[param] });

/** Links to the first and next pages of a list. The next one also gets the params in more. */
export function pager(param, { nextPageToken }, more) {
  const later = current().params[param];
  return (later || nextPageToken) && h("nav.pager", { "aria-label": "Pages" },
    later && h("a.button", { href: withParams({ [param]: "" }), "data-key": "first" }, "First page"),
    nextPageToken && h("a.button", { href: withParams({ [param]: nextPageToken, ...more }), rel: "next", "data-key": "next" },
      "Next page"));
}
