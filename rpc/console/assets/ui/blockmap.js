// A block's map. Halving a prefix halves its rectangle, so area is in proportion to addresses.

import { h, svg } from "../lib/dom.js";
import { percent, share } from "../lib/format.js";
import * as ip from "../lib/ip.js";
import { href } from "../lib/route.js";
import { levelBits, zoomTo } from "./zoom.js";

/**
 * @typedef {{kind: "subnet"|"block", name: string, title?: string, prefix: import("../lib/ip.js").Prefix,
 *   usage?: import("../lib/api.js").Usage}} Piece
 */

const clip = (text, length) => text.length > length ? `${text.slice(0, length - 1)}…` : text;

function tile({ kind, name, title = name, prefix, usage }, { x, y, width, height }, attributes) {
  const label = `${title} ${ip.cidr(prefix)}${usage ? `, ${percent(usage.used, usage.total)} used` : ""}`;
  const box = { x: `${x}%`, y: `${y}%`, width: `${width}%`, height: `${height}%` };
  return svg(attributes ? "a" : "g",
    { class: `tile ${kind}${usage ? ` heat${Math.floor(share(usage.used, usage.total) / 30)}` : ""}`, "aria-label": label, ...attributes },
    svg("title", null, label),
    svg("svg", box,
      width >= 6 && height >= 6 ? [
        svg("rect", { width: "100%", height: "100%", rx: 6 }),
        svg("text", { x: 9, y: 18 },
          width >= 12 ? clip(title, Math.floor(width * 0.85)) : { free: "Free", mixed: "+" }[kind] ?? clip(title, 4)),
        height >= 12 && svg("text", { x: 9, y: 35, class: "mono" },
          width >= 25 || width >= 12 && prefix.width === 32 ? ip.cidr(prefix) : `/${prefix.bits}`),
        usage && height >= 25 && svg("text", { x: 9, y: "100%", dy: -11 }, `${percent(usage.used, usage.total)} used`),
      ] : svg("rect", { width: "100%", height: "100%", rx: 4 })));
}

/**
 * @param {import("../lib/ip.js").Prefix} area
 * @param {Piece[]} pieces What lies directly in the block.
 * @param {?bigint} knownTo If pieces is cut short, the last address that it covers.
 * @param {?(cidr: string) => void} carve Offered on free space.
 */
export function blockMap(area, pieces, knownTo, carve) {
  function draw(prefix, box, candidates) {
    const whole = candidates.find((piece) => ip.contains(piece.prefix, prefix));
    if (whole) return tile(whole, box, { href: href(whole.kind, whole.name) });
    const inside = candidates.filter((piece) => ip.contains(prefix, piece.prefix));
    const known = knownTo === null || prefix.last <= knownTo;
    if (known && !inside.length) {
      const onclick = (event) => {
        event.preventDefault();
        carve(ip.cidr(prefix));
      };
      return tile({ kind: "free", name: "Free", prefix }, box, carve ? { href: zoomTo(ip.cidr(area)), role: "button", onclick } : null);
    }
    const depth = prefix.bits - area.bits;
    if (depth === levelBits || !inside.length) return tile({ kind: "mixed", name: "Zoom in", prefix }, box,
      { href: zoomTo(ip.cidr(prefix)) });
    const [start, length] = depth % 2 ? ["y", "height"] : ["x", "width"];
    return ip.halves(prefix).map((half, i) =>
      draw(half, { ...box, [length]: box[length] / 2, [start]: box[start] + i * box[length] / 2 }, inside));
  }
  return h("div.tiles", null,
    svg("svg", { role: "group", "aria-label": `Map of ${ip.cidr(area)}` }, draw(area, { x: 0, y: 0, width: 100, height: 100 }, pieces)));
}
