// Address arithmetic, in BigInt.

/** @typedef {{width: number, bits: number, first: bigint, last: bigint}} Prefix */

function parse4(text) {
  const parts = text.split(".");
  if (parts.length !== 4 || !parts.every((part) => /^(0|[1-9]\d{0,2})$/.test(part) && part < 256)) return null;
  return parts.reduce((value, part) => value << 8n | BigInt(part), 0n);
}

function parse6(text) {
  if (!/^[\da-f:.]+$/i.test(text)) return null;
  let canonical;
  try {
    canonical = new URL(`http://[${text}]`).hostname.slice(1, -1);
  } catch {
    return null;
  }
  const [head, tail = []] = canonical.split("::").map((half) => half ? half.split(":") : []);
  return [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail]
    .reduce((value, group) => value << 16n | BigInt(`0x${group}`), 0n);
}

/** @returns {Prefix} The prefix of this length that has the address value. */
export function around(width, value, bits) {
  const hosts = (1n << BigInt(width - bits)) - 1n;
  return { width, bits, first: value & ~hosts, last: value | hosts };
}

/** @returns {?Prefix} A CIDR without its host bits, or an address as a prefix of full length. */
export function parse(text) {
  const [, address, length] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  if (!address) return null;
  const [width, value] = address.includes(":") ? [128, parse6(address)] : [32, parse4(address)];
  const bits = Number(length ?? width);
  return value === null || bits > width ? null : around(width, value, bits);
}

/** @param {Prefix} prefix @returns {string} Its first address. */
export function address({ width, first }) {
  if (width === 32) return [24n, 16n, 8n, 0n].map((shift) => first >> shift & 255n).join(".");
  const groups = first.toString(16).padStart(32, "0").match(/.{4}/g);
  return new URL(`http://[${groups.join(":")}]`).hostname.slice(1, -1);
}

export const cidr = (prefix) => `${address(prefix)}/${prefix.bits}`;
export const contains = (outer, inner) => outer.width === inner.width && outer.first <= inner.first && inner.last <= outer.last;
export const halves = ({ width, bits, first, last }) => [first, last].map((value) => around(width, value, bits + 1));

/** Orders prefixes as the API does: IPv4 first, then by address. */
export const compare = (a, b) => a.width - b.width || Number(a.first - b.first) || a.bits - b.bits;
