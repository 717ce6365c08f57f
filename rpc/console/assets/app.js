// Starts the console: signs in, draws the route's view, and draws it again when the cluster changes.

import { call, listAll, token } from "./lib/api.js";
import { h, patch } from "./lib/dom.js";
import { follow } from "./lib/live.js";
import { current } from "./lib/route.js";
import { may, session } from "./lib/session.js";
import { button, heading, problem } from "./ui/parts.js";
import { createShell } from "./ui/shell.js";
import { address } from "./views/address.js";
import { block } from "./views/block.js";
import { cluster } from "./views/cluster.js";
import { plan } from "./views/plan.js";
import { search } from "./views/search.js";
import { signIn } from "./views/signin.js";
import { subnet } from "./views/subnet.js";

const views = new Map(Object.entries({ plan, block, subnet, address, search, cluster }));
const root = document.getElementById("app");

/** @type {?ReturnType<typeof createShell>} Null unless signed in. */
let shell = null;
let names = { tenants: [], spaces: [] };
let watch = null;
/** The latest drawing, whose result alone is shown, and the hash of what is on screen. */
let drawing = 0, shown = null;
/** The cluster has changed since the latest drawing began, and the next may begin at this time. */
let outdated = false, notBefore = 0;
/** When the pickers' lists are next read, and when a page with a region's report is: that changes without the revision. */
let namesDue = 0, reportsDue = Infinity;

async function start() {
  try {
    session.identity = await call("AuthService/GetIdentity");
  } catch (error) {
    if (error.code === "unauthenticated") return signOut(token.get() && error);
    return root.replaceChildren(h("main.gate", null, h("div.card", null, h("h1", null, "This node is not answering calls"), problem(error),
      button("Try again", start, "primary"), token.get() && button("Sign out", () => signOut()))));
  }
  shell = createShell(() => signOut());
  root.replaceChildren(shell.element);
  navigate();
}

function signOut(error) {
  token.clear();
  session.identity = shell = shown = null;
  names = { tenants: [], spaces: [] };
  drawing++;
  syncWatch();
  document.querySelector("dialog")?.close();
  document.title = "Sign in · allot";
  root.replaceChildren(signIn(error, (secret) => {
    token.set(secret);
    start();
  }));
  document.getElementById("token").focus();
}

/** Follows the route's space while the tab is visible. A browser has only six HTTP/1.1 connections for all tabs. */
function syncWatch() {
  const { scope } = current();
  const key = shell && !document.hidden ? JSON.stringify(scope) : undefined;
  if (key === watch?.key) return;
  watch?.stop();
  watch = null;
  if (!key) return;
  namesDue = 0;
  shell.showHealth({ state: "connecting" });
  const report = (health) => health.error?.code === "unauthenticated" ? signOut(health.error) : shell.showHealth(health);
  watch = { key, stop: follow(scope, () => { outdated = true; }, report) };
}

async function loadNames({ tenant }) {
  namesDue = performance.now() + 10_000;
  const list = (method, field, request) =>
    listAll(method, field, request).then((all) => all[field].map((item) => item.name), () => names[field]);
  const [tenants, spaces] = await Promise.all([may.administer() ? list("ListTenants", "tenants") : [],
    list("ListSpaces", "spaces", { tenant })]);
  if (!shell || tenant !== current().scope.tenant) return;
  names = { tenants, spaces };
  shell.showMenu(names);
}

function navigate() {
  if (!shell) return;
  const { view, name } = current();
  document.querySelector("dialog")?.close();
  shell.search.value = view === "search" ? name : "";
  shell.main.ariaBusy = true;
  shell.showMenu(names);
  syncWatch();
  draw();
}

async function draw() {
  if (!shell) return;
  const route = current(), hash = location.hash, turn = ++drawing, began = performance.now();
  [outdated, notBefore] = [false, Infinity];
  if (began >= namesDue) loadNames(route.scope);
  let content, error;
  try {
    if (!views.has(route.view)) throw new Error("There is no such page.");
    content = await views.get(route.view)(route);
  } catch (caught) {
    error = caught;
    content = [heading({ trail: [], title: error.code === "not_found" ? "Not found" : "This page cannot be shown" }), problem(error)];
  }
  if (turn !== drawing) return;
  if (error?.code === "unauthenticated") return signOut(error);
  const passing = ["unavailable", "resource_exhausted"].includes(error?.code);
  // Lag moves without the revision. A view that is slow to read is read less often.
  outdated ||= passing || route.view === "cluster";
  notBefore = performance.now() + Math.max(passing ? 2000 : 750, 3 * (performance.now() - began));
  shell.main.ariaBusy = false;
  if (passing && hash === shown) return shell.showHealth({ state: "offline", error });
  show(route, hash, h("div", null, content));
  reportsDue = shell.main.querySelector(".age") ? performance.now() + 5000 : Infinity;
}

function show({ view, name }, hash, content) {
  const { main } = shell, first = shown === null;
  const samePage = !first && hash.split("?")[0] === shown.split("?")[0];
  const hadFocus = main.contains(document.activeElement);
  if (!samePage) main.replaceChildren();
  patch(main, content);
  shown = hash;
  document.title = `${name || (view === "cluster" ? "Cluster" : "Address plan")} · allot`;
  if (!samePage) scrollTo(0, 0);
  if (samePage ? hadFocus && document.activeElement === document.body : !first) main.querySelector("h1").focus({ preventScroll: true });
}

addEventListener("hashchange", navigate);
addEventListener("allot:refresh", draw);
document.addEventListener("visibilitychange", syncWatch);
setInterval(() => (outdated || performance.now() >= reportsDue) && !document.hidden && performance.now() >= notBefore && draw(), 200);
start();
