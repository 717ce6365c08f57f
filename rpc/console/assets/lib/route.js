// Routes have the form #/view/name?params. They hold all that a link needs, and never a credential.

/** @typedef {{view: string, name: string, params: Object<string, string>, scope: import("./api.js").Scope}} Route */

/** @returns {Route} */
export function current() {
  const [, view, name, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash);
  const params = Object.fromEntries(new URLSearchParams(query));
  const scope = { tenant: params.tenant, space: params.space };
  try {
    return { view: view || "plan", name: decodeURIComponent(name), params, scope };
  } catch {
    return { view: "unknown", name, params, scope };
  }
}

/** A link to a view, in the present tenant and space unless params says otherwise. */
export function href(view, name = "", params = {}) {
  const query = new URLSearchParams(Object.entries({ ...current().scope, ...params }).filter(([, value]) => value));
  const path = `#/${view}${name && `/${encodeURIComponent(name)}`}${query.size ? `?${query}` : ""}`;
  return path.replaceAll("%3A", ":");
}

/** A link to the present view with some params changed. */
export function withParams(changes) {
  const { view, name, params } = current();
  return href(view, name, { ...params, ...changes });
}

export function go(link) {
  location.hash = link;
}
