// The frame around every view: navigation, pickers, search and the node's health.

import { token } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { current, go, href } from "../lib/route.js";
import { may, session } from "../lib/session.js";
import { icon } from "./icons.js";

const themeKey = "allot.theme";
document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? "";

/** Going back to the system's theme follows the system again. */
function toggleTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem(themeKey, root.dataset.theme);
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest?.("input, select, dialog")) return;
  event.preventDefault();
  document.getElementById("search")?.select();
  document.getElementById("search")?.focus();
});

export const brand = () => h("a.brand", { href: href("plan") }, h("img", { src: "console/logo.svg", alt: "" }), "allot");

const iconButton = (symbol, label, onclick) =>
  h("button.button.quiet", { type: "button", "aria-label": label, title: label, onclick }, icon(symbol));

function picker(label, chosen, names, link) {
  return h("label.field", null, h("span", null, label),
    h("select", { id: label.toLowerCase(), onchange: (event) => go(link(event.target.value)) },
      [...new Set([...names, chosen])].map((name) => h("option", { value: name, selected: name === chosen }, name))));
}

/** @param {() => void} signOut */
export function createShell(signOut) {
  const { subject, role, tenant } = session.identity;
  const search = h("input", { id: "search", type: "search", placeholder: "Search address, owner, MAC or hostname", "aria-label": "Search",
    autocomplete: "off", spellcheck: "false" });
  const menu = h("div.menu"), health = h("div", { id: "health" }), notice = h("div", { id: "notice", role: "status" });
  const main = h("main", { tabindex: -1 });
  const onsubmit = (event) => {
    event.preventDefault();
    if (search.value.trim()) go(href("search", search.value.trim()));
  };
  const element = h("div.shell", null,
    h("button.button.skip", { type: "button", onclick: () => main.focus() }, "Skip to content"),
    h("aside", null, brand(), menu,
      h("footer", null,
        h("div.who", null, h("strong", { title: subject }, token.get() ? subject : "No sign-in"),
          h("span.muted", null, words(role, "ROLE_"))),
        iconButton("theme", "Switch theme", toggleTheme), token.get() && iconButton("leave", "Sign out", signOut))),
    h("div.content", null,
      h("header.top", null, h("form", { role: "search", onsubmit }, icon("search"), search, h("kbd", null, "/")), health), notice, main));

  return {
    element, main, search,

    /** @param {{tenants: string[], spaces: string[]}} names */
    showMenu({ tenants, spaces }) {
      const { view, scope } = current();
      const item = (name, text, on) => h("a", { href: href(name), "aria-current": on && "page" }, icon(name), text);
      patch(menu, h("div", null,
        h("nav", { "aria-label": "Main" }, item("plan", "Address plan", view !== "cluster"),
          item("cluster", "Cluster", view === "cluster")),
        may.administer() && picker("Tenant", scope.tenant || tenant, tenants, (name) => href("plan", "", { tenant: name, space: "" })),
        picker("Space", scope.space || "default", spaces, (name) => href("plan", "", { space: name }))));
    },

    /** @param {import("../lib/live.js").Health} health */
    showHealth({ state, node, error }) {
      const text = { connecting: "Connecting", live: `Live on ${node}`, stale: `${node} is stale`, offline: "Not live" }[state];
      const warning = {
        stale: `Node ${node} may be behind the cluster. What you see may be out of date, and changes may fail.`,
        offline: `Live updates have stopped, so what you see may be out of date. ${error?.reason ? error.message : "Reconnecting…"}`,
      }[state];
      patch(health, h("div", null, h(`a.health.${state}`, { href: href("cluster") }, h("i"), text)));
      patch(notice, h("div", null, warning && h("p.notice", null, icon("alert"), warning)));
    },
  };
}
