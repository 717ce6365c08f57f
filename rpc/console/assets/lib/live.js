// Follows a space, to say when the page is out of date and how its node is doing.

import { stream } from "./api.js";

/** @typedef {{state: "connecting"|"live"|"stale"|"offline", node?: string, error?: Error}} Health */

// A node sends a message every two seconds, so this much silence means a dead connection.
const silence = 7000;
// Events only prompt a reload. Past this many messages in a second, reconnecting is cheaper than reading them.
const flood = 100;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * @param {import("./api.js").Scope} scope
 * @param {() => void} changed Called when the revision moves. That covers blocks and spaces, which have no events.
 * @param {(health: Health) => void} report
 * @returns {() => void} It stops following.
 */
export function follow(scope, changed, report) {
  let stopped = false, connection, revision;

  async function listen() {
    let timer, second, count;
    const rearm = () => {
      clearTimeout(timer);
      timer = setTimeout(() => connection.abort(), silence);
    };
    connection = new AbortController();
    rearm();
    try {
      for await (const { header } of stream("Watch", scope, connection.signal)) {
        if (stopped) return;
        rearm();
        report({ state: header.stale ? "stale" : "live", node: header.node });
        if (header.revision !== revision) changed();
        revision = header.revision;
        const now = Math.floor(performance.now() / 1000);
        [second, count] = [now, now === second ? count + 1 : 1];
        if (count > flood) return;
      }
    } finally {
      clearTimeout(timer);
      connection.abort();
    }
  }

  (async () => {
    for (let failures = 0; !stopped; await pause(Math.min(1000 + 500 * failures, 5000))) {
      try {
        await listen();
      } catch (error) {
        failures = revision === undefined ? failures + 1 : 0;
        revision = undefined;
        if (!stopped) report({ state: "offline", error });
      }
    }
  })();

  return () => {
    stopped = true;
    connection.abort();
  };
}
