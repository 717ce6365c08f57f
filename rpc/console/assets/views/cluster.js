// The cluster's members, as this node sees them.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, card, figure, heading, mono, muted, problem, stats, table } from "../ui/parts.js";

const role = (m) => m.leaving ? badge("leaving") : m.leader ? badge("leader", "accent")
  : badge(m.replica ? "replica" : m.voter ? "voter" : m.demoted ? "demoted" : "joining");
const health = (m) => m.healthy ? badge("healthy", "good") : m.reachable ? badge("not ready", "warn") : badge("unreachable", "bad");

export async function cluster() {
  const { header, leader, members, term, failuresTolerated, paused } = await call("ClusterService/Status");
  const quorum = failuresTolerated >= 0;
  const healthy = members.filter((m) => m.healthy).length;
  return [
    heading({
      title: "Cluster", note: header.clusterId ? [`As ${header.node} sees it. Its id is `, mono(header.clusterId)]
        : "This node is in no cluster yet.",
      tags: !quorum ? badge("no quorum", "bad") : healthy < members.length ? badge("degraded", "warn") : badge("healthy", "good"),
    }),
    paused && problem({ message: "Automatic allocation is paused after a restore or a recovery, until an admin resumes it." }),
    stats([
      { name: "Leader", value: leader || "None", note: `term ${term}` },
      { name: "Healthy members", value: `${healthy} of ${members.length}`,
        note: format.plural(members.filter((m) => m.voter).length, "voter") },
      { name: "Failures tolerated", value: quorum ? String(failuresTolerated) : "None",
        note: quorum ? "before writes stop" : "writes are refused" },
      header.stale && !Number(header.revision)
        ? { name: "Revision", value: "Unknown", note: `${header.node} has not caught up` }
        : figure("Revision", header.revision, `on ${header.node}`),
    ]),
    members.length > 0 && card("Members", null, table(members, (m) => m.name, {
      Name: (m) => [h("strong", null, m.name), m.name === header.node && muted(" this node")],
      Role: role,
      Health: health,
      Lag: (m) => m.reachable ? format.plural(m.lag, "entry", "entries") : muted("unknown"),
      "Round trip": (m) => m.roundTrip && format.duration(m.roundTrip),
      Region: (m) => m.region,
      API: (m) => mono(m.apiUrl),
      Version: (m) => m.version,
    })),
  ];
}
