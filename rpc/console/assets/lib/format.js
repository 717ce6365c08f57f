// Numbers and times as people read them. Counts arrive as decimal strings of up to 2^128.

const superscripts = "⁰¹²³⁴⁵⁶⁷⁸⁹";

export const exact = (value) => BigInt(value).toLocaleString("en-US");

/** Exact below ten billion, else such as 1.8×10¹⁹. */
export function count(value) {
  if (BigInt(value) < 10_000_000_000n) return exact(value);
  const [mantissa, exponent] = Number(value).toExponential(1).split("e+");
  return `${mantissa}×10${exponent.replace(/\d/g, (digit) => superscripts[digit])}`;
}

/** Some of a block's total addresses: in /64s, rounded down to hundredths, if the block has at least one. */
export function blockCount(value, total) {
  if (BigInt(total) < 1n << 64n || BigInt(value) === 0n) return count(value);
  const hundredths = BigInt(value) * 100n >> 64n;
  if (hundredths === 0n) return "<0.01 /64s";
  const fraction = hundredths % 100n ? `.${String(hundredths % 100n).padStart(2, "0")}` : "";
  return `${exact(hundredths / 100n)}${fraction} ${hundredths === 100n ? "/64" : "/64s"}`;
}

export const plural = (value, one, many = `${one}s`) => `${count(value)} ${BigInt(value) === 1n ? one : many}`;
export const sum = (values) => values.reduce((total, value) => total + BigInt(value), 0n);

/** @returns {number} From 0 to 100, rounded down to hundredths. */
export const share = (part, total) => BigInt(total) ? Number(BigInt(part) * 10_000n / BigInt(total)) / 100 : 0;

/** It says 0% only for none, and 100% only for all. */
export function percent(part, total) {
  const whole = Math.floor(share(part, total));
  if (share(part, total) > 99 && whole === 99) return ">99%";
  return whole === 0 && BigInt(part) > 0n ? "<1%" : `${whole}%`;
}

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const date = (timestamp) => dates.format(new Date(timestamp));

/** @param {string} text A duration of the API, such as "3600s". */
export function duration(text) {
  const seconds = parseFloat(text);
  const [unit, length] = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]].find(([, n]) => seconds >= n) ?? ["ms", 0.001];
  return `${Number((seconds / length).toFixed(1))} ${unit}`;
}

/** "ROLE_TENANT_ADMIN" without the prefix "ROLE_" is "tenant admin". */
export const words = (value, prefix) => value.slice(prefix.length).toLowerCase().replaceAll("_", " ");
