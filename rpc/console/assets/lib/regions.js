// What regions have reported of the subnets that are delegated to them.

import { call, listAll, unless } from "./api.js";
import { sum } from "./format.js";
import * as ip from "./ip.js";

/** Sets region on those of the subnets that a region holds. Other driver clients do not report. */
export async function markRegions(scope, subnets) {
  const doubtful = subnets.some((s) => s.delegatedTo && !s.reported);
  const list = doubtful && await listAll("RegionService/ListRegions", "regions", scope).catch(unless("permission_denied"));
  for (const s of subnets) {
    const held = s.reported || list?.regions?.some((r) => r.name === s.delegatedTo && r.assignedTo === s.assignedTo);
    if (held) s.region = s.delegatedTo;
  }
}

/** @returns {Promise<?Object>} A GetRegionResponse, or null if the caller cannot see it. */
export const getRegion = (scope, name) =>
  call("RegionService/GetRegion", { ...scope, name }).catch(unless("not_found", "permission_denied"));

/** The subnets that a region has reported in one of its prefixes. */
export function reportedIn(subnet, region) {
  if (subnet.reported?.kind !== "block" || !region) return [];
  const whole = ip.parse(subnet.cidr);
  return region.prefixes.filter((p) => p.kind === "subnet" && ip.contains(whole, ip.parse(p.cidr)));
}

/** What is not carved yet counts as free. It is null if the region has given no counts. */
export function reportedUsage(reported) {
  const free = reported && sum([reported.free, reported.uncarved]), total = reported && sum([reported.used, free]);
  return total ? { total: String(total), used: reported.used, cooling: "0", reserved: "0", free: String(free) } : null;
}

/** A subnet as people see it: a region's under that one's name and words, and any that is delegated without usage of its own. */
export function shown(subnet, usage) {
  const { region, reported } = subnet;
  return {
    title: region ? [region, reported?.name].filter(Boolean).join("/") : subnet.name,
    description: reported?.description || subnet.description,
    labels: { ...subnet.labels, ...reported?.labels },
    usage: subnet.delegatedTo ? reportedUsage(reported) : usage,
  };
}
