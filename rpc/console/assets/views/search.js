// One box for everything. The text's form decides which of the API's filters are tried.

import { call, unless } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as ip from "../lib/ip.js";
import { markRegions } from "../lib/regions.js";
import { allTenants } from "../lib/session.js";
import { card, empty, heading, page, pager } from "../ui/parts.js";
import { allocationTable, reservationTable, subnetTable } from "../ui/tables.js";
import { address } from "./address.js";

const lists = {
  allocations: { method: "ListAllocations", show: (reply) => allocationTable(reply.allocations, { showSubnet: true }) },
  reservations: { method: "ListReservations", show: (reply) => reservationTable(reply.reservations) },
  subnets: { method: "ListSubnets", show: subnetTable },
};

/** @returns {[title: string, list: keyof typeof lists, filter: Object][]} */
function queries(text) {
  const found = [["Held by this owner", "allocations", { owner: text }], ["With this hostname", "allocations", { hostname: text }],
    ["Reserved for this owner", "reservations", { owner: text }]];
  if (/^[\da-f]{12}$/i.test(text.replace(/[-:. ]/g, "")) || /^([\da-f]{1,2}[:-]){5}[\da-f]{1,2}$/i.test(text)) {
    found.push(["With this MAC", "allocations", { mac: text }], ["Reserved for this MAC", "reservations", { mac: text }]);
  }
  const [, key, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (key) {
    for (const list of ["subnets", "allocations", "reservations"]) found.push([`Labelled ${list}`, list, { labels: { [key]: value } }]);
  }
  const prefix = ip.parse(text);
  if (prefix) {
    const within = ip.cidr(prefix);
    found.push(["Subnets in this prefix", "subnets", { within }], ["Subnet around this prefix", "subnets", { contains: within }],
      ["Held in this prefix", "allocations", { within }]);
  }
  return found;
}

/** @param {import("../lib/route.js").Route} route */
export async function search(route) {
  const { scope, name: text } = route;
  if (ip.parse(text) && !text.includes("/")) return address(route);
  // Text that cannot be a name, a MAC or a label just matches nothing.
  const misfit = unless("invalid_argument", "not_found");
  const named = async () => {
    const reply = !text.includes("/") && await call("GetSubnet", { ...scope, name: text }).catch(misfit);
    if (reply) await markRegions(scope, [reply.subnet]);
    return reply && card("Subnet of this name", null,
      subnetTable({ subnets: [reply.subnet], usage: { [reply.subnet.name]: reply.usage } }));
  };
  const cards = !text ? [] : await Promise.all([named(), ...queries(text).map(async ([title, list, filter], i) => {
    const request = { ...scope, ...filter, ...page(`after${i}`), ...(list === "allocations" && { allTenants: allTenants() }) };
    const reply = await call(lists[list].method, request).catch(misfit);
    await markRegions(scope, reply?.subnets ?? []);
    return (reply?.[list].length > 0 || reply?.nextPageToken) && card(title, null, lists[list].show(reply), pager(`after${i}`, reply));
  })]);
  return [
    heading({ trail: [], title: `Results for “${text}”`, note: `In the space ${scope.space || "default"}` }),
    cards.some(Boolean) ? cards : h("section.card", null,
      empty("search", "Nothing found",
        "Search matches whole values: an address, a CIDR, an owner, a MAC, a hostname, a subnet's name, or a label as key=value.")),
  ];
}
