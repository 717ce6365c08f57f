// The writes that the console offers. Each keeps the scope that it was opened in.

import { current, go, href } from "../lib/route.js";
import { may } from "../lib/session.js";
import { ask } from "./dialog.js";

const labelsField = { name: "labels", label: "Labels", hint: "env=prod, team=web", wide: true };

function parseLabels(text = "") {
  return Object.fromEntries(text.split(",").filter((pair) => pair.trim()).map((pair) => {
    const [, key, value] = /^([^=]+)=(.*)$/.exec(pair.trim()) ?? [];
    if (!key) throw new Error(`The label "${pair.trim()}" needs the form key=value.`);
    return [key.trim(), value.trim()];
  }));
}

/** The scope of a record, which in the public space may be another tenant's. */
const scopeOf = (record) => ({ ...current().scope, ...(may.administer() && { tenant: record.tenant }) });

/** @param {{block?: string, cidr?: string}} [preset] */
export function createSubnet({ block, cidr } = {}) {
  const { scope } = current();
  ask({
    title: "New subnet", verb: "Create subnet",
    text: "Give a CIDR, or a block and a length such as /24 to carve the next free prefix.",
    fields: [
      { name: "name", label: "Name", required: true, hint: "web" },
      { name: "cidr", label: "CIDR or length", value: cidr, hint: "10.0.0.0/24" },
      { name: "block", label: "Block", value: block },
      { name: "gateway", label: "Gateway", hint: "First usable address" },
      labelsField,
    ],
    async submit({ cidr, labels, ...rest }, write) {
      const [, length] = /^\/?(\d{1,3})$/.exec(cidr ?? "") ?? [];
      const place = length ? { prefixLength: Number(length) } : { cidr };
      const { subnet, created } = await write("CreateSubnet", { ...scope, subnet: { ...rest, ...place, labels: parseLabels(labels) } });
      go(href("subnet", subnet.name, scope));
      return created ? `Created ${subnet.name} as ${subnet.cidr}` : `${subnet.name} already exists as ${subnet.cidr}`;
    },
  });
}

export function allocate(subnet, address) {
  const { scope } = current();
  ask({
    title: `Allocate in ${subnet.name}`, verb: "Allocate", text: `Give an owner an address of ${subnet.cidr}.`,
    fields: [
      { name: "owner", label: "Owner", required: true, hint: "vm-1" },
      { name: "address", label: "Address", value: address, hint: "Next free" },
      { name: "hostname", label: "Hostname" },
      { name: "mac", label: "MAC" },
      { name: "interface", label: "Interface" },
      { name: "ttl", label: "Lease",
        options: { "": "Permanent", "3600s": "1 hour", "86400s": "1 day", "604800s": "1 week", "2592000s": "30 days" } },
      labelsField,
    ],
    async submit({ labels, ...rest }, write) {
      const { allocations, created, notApplied } = await write("Allocate",
        { ...scope, ...rest, subnet: subnet.name, labels: parseLabels(labels) });
      const addresses = allocations.map((allocation) => allocation.address).join(", ");
      return created ? `Allocated ${addresses} to ${rest.owner}` : `${rest.owner} already holds ${addresses}${leftAlone(notApplied)}`;
    },
  });
}

function leftAlone(fields) {
  return fields?.length ? `. Not applied: ${fields.join(", ")}` : "";
}

export function reserve(subnet, address) {
  const { scope } = current();
  ask({
    title: `Reserve in ${subnet.name}`, verb: "Reserve", text: "Keep an address for one owner or for one MAC, until it asks.",
    fields: [
      { name: "owner", label: "Owner" },
      { name: "mac", label: "Or MAC" },
      { name: "address", label: "Address", value: address, hint: "Next free" },
      { name: "interface", label: "Owner's interface" },
      labelsField,
    ],
    async submit({ labels, ...rest }, write) {
      const wanted = { ...rest, subnet: subnet.name, labels: parseLabels(labels) };
      const { reservation, created, notApplied } = await write("CreateReservation", { ...scope, reservation: wanted });
      const what = `${reservation.address} for ${reservation.owner || reservation.mac}`;
      return created ? `Reserved ${what}` : `Already reserved: ${what}${leftAlone(notApplied)}`;
    },
  });
}

/** Warns of an edit to a record that a plan's files or Terraform own. */
function ifManaged({ labels }) {
  const manager = labels?.["allot.managed-by"];
  return manager ? ` It is managed by ${manager}, whose next apply takes this back. Change it there too.` : "";
}

export function release(allocation) {
  const { address, owner, revision } = allocation;
  const scope = scopeOf(allocation);
  ask({
    title: `Release ${address}?`, verb: "Release", danger: true,
    text: `${owner} will no longer hold it, and it can be given to someone else. Make sure that no machine still uses it.`
      + ifManaged(allocation),
    async submit(_, write) {
      const { released } = await write("Release", { ...scope, address, owner, ifRevision: revision });
      return released.length ? `Released ${address}` : `${owner} no longer held ${address}`;
    },
  });
}

export function unreserve(reservation) {
  const { address, owner, mac, revision } = reservation;
  const scope = scopeOf(reservation);
  ask({
    title: `Remove the reservation of ${address}?`, verb: "Remove", danger: true,
    text: `It will no longer be kept${owner || mac ? ` for ${owner || mac}` : ""}.` + ifManaged(reservation),
    async submit(_, write) {
      const { deleted } = await write("DeleteReservation", { ...scope, address, ifRevision: revision });
      return deleted ? `Removed the reservation of ${address}` : `${address} was no longer reserved`;
    },
  });
}
