// What both maps share: the zoom trail and the legend.

import { h } from "../lib/dom.js";
import * as ip from "../lib/ip.js";
import { current, href } from "../lib/route.js";
import { icon } from "./icons.js";

/** Each level of a map has up to 2^8 cells. */
export const levelBits = 8;

/** A link to the present map, zoomed to a CIDR. It drops page tokens, which belong to another area. */
export const zoomTo = (within) => href(current().view, current().name, { within });

/** Links to the levels from whole down to area. */
export function zoomTrail(whole, area) {
  const links = [];
  for (let bits = whole.bits; bits < area.bits; bits += levelBits) {
    const cidr = ip.cidr(ip.around(area.width, area.first, bits));
    links.push(h("a", { href: zoomTo(bits > whole.bits && cidr), title: cidr }, bits > whole.bits ? `/${bits}` : cidr), icon("chevron"));
  }
  return h("nav.trail.mono", { "aria-label": "Zoom" }, links, h("span", null, ip.cidr(area)));
}

/** @param {Object<string, string>} names By state. */
export const legend = (names) =>
  h("div.legend", null, Object.entries(names).map(([state, name]) => h("span", null, h(`i.swatch.${state}`), name)));
