// A subnet's map: up to 256 cells, each an address or a prefix to zoom into.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import * as ip from "../lib/ip.js";
import { href } from "../lib/route.js";
import { legend, zoomTo } from "./zoom.js";

const states = ["used", "cooling", "reserved", "free"];
const columns = 32;

/** The first state that any of the addresses is in, so that one holder in a /72 still shows. */
export const stateOf = (usage) => states.find((state) => usage[state] !== "0") ?? "unusable";

/** The byte in which a cell's prefix ends. Where that wraps within a map, the byte before it is shown too. */
function caption({ width, bits, first }) {
  const value = Number(first >> BigInt(Math.floor((width - bits) / 8) * 8) & 0xffffn);
  const wraps = bits % 8 > 0 && value % 256 === 0;
  if (width === 32) return wraps ? h("b", null, `${value >> 8}.0`) : value % 256;
  return wraps ? h("b", null, value.toString(16).padStart(3, "0")) : (value % 256).toString(16).padStart(2, "0");
}

function cell({ cidr, usage }, tabbable) {
  const prefix = ip.parse(cidr);
  const single = prefix.bits === prefix.width;
  const state = stateOf(usage);
  const counts = states.filter((s) => usage[s] !== "0").map((s) => `${format.count(usage[s])} ${s}`).join(", ");
  const label = single ? `${ip.address(prefix)}: ${state}` : `${cidr}: ${counts || state}`;
  const heat = state === "used" ? `.heat${Math.floor(format.share(usage.used, usage.total) / 30)}` : "";
  return h(`a.cell.${state}${heat}`, {
    href: single ? href("address", ip.address(prefix)) : zoomTo(cidr), "aria-label": label, tabindex: tabbable ? 0 : -1, onfocus: describe,
    onpointerover: describe,
  }, caption(prefix));
}

function describe({ currentTarget }) {
  currentTarget.closest(".map").querySelector(".readout").textContent = currentTarget.getAttribute("aria-label");
}

/** The grid is one tab stop, and the arrow keys move in it. */
function move(event) {
  const cells = [...event.currentTarget.children];
  const at = cells.indexOf(event.target);
  const row = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - row, ArrowDown: at + row, Home: 0, End: cells.length - 1 }[event.key];
  if (to === undefined || event.altKey) return;
  event.preventDefault();
  if (!cells[to]) return;
  for (const other of cells) other.tabIndex = other === cells[to] ? 0 : -1;
  cells[to].focus();
}

/** @param {{cidr: string, usage: import("../lib/api.js").Usage}[]} cells */
export function addressMap(cells) {
  const { bits, width } = ip.parse(cells[0].cidr);
  const focused = Math.max([...document.querySelectorAll(".cell")].indexOf(document.activeElement), 0) % cells.length;
  return h("div.map", null,
    h(cells.length > 2 * columns ? "div.cells" : "div.cells.few",
      { role: "group", "aria-label": "Addresses; move with the arrow keys", onkeydown: move },
      cells.map((c, i) => cell(c, i === focused))),
    h("footer", null,
      legend({ used: "Used", cooling: "Cooling", reserved: "Reserved", free: "Free" }),
      h("span.readout.muted", null,
        bits === width ? "Each cell is one address" : `Each cell is a /${bits}, stronger when fuller. Select one to zoom in`)));
}
