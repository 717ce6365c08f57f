// Calls the public API as Connect JSON. Messages are those of rpc/proto/allot/v1.

/** @typedef {{tenant?: string, space?: string}} Scope */
/** @typedef {{total: string, used: string, cooling: string, reserved: string, free: string}} Usage */

const tokenKey = "allot.token";
const timeout = 20_000;

/** The user's credential, which lasts as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (secret) => sessionStorage.setItem(tokenKey, secret),
  clear: () => sessionStorage.removeItem(tokenKey),
};

export class ApiError extends Error {
  /** @param {{code?: string, message?: string, details?: Object[]}} wire A Connect error. */
  constructor({ code = "unavailable", message = "This node cannot be reached.", details } = {}) {
    super(message);
    const detail = details?.[0]?.debug;
    this.code = code;
    this.reason = detail?.reason ?? "";
    /** A write that failed so may still have taken effect. */
    this.uncertain = !detail || detail.outcome === "WRITE_OUTCOME_UNKNOWN";
  }
}

async function post(method, contentType, body, signal) {
  const headers = { "Content-Type": contentType };
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  const path = `allot.v1.${method.includes("/") ? method : `IpamService/${method}`}`;
  const response = await fetch(path, { method: "POST", headers, body, signal, redirect: "error" }).catch(unreachable);
  if (response.ok) return response;
  throw new ApiError(await response.json().catch(() => ({ message: `The node or a proxy answered HTTP ${response.status}.` })));
}

function unreachable() {
  throw new ApiError();
}

/**
 * @param {string} method "Service/Method", or a method of IpamService.
 * @param {Object} [request]
 * @returns {Promise<Object>} It rejects with an ApiError.
 */
export async function call(method, request = {}) {
  const response = await post(method, "application/json", JSON.stringify(request), AbortSignal.timeout(timeout));
  return response.json().catch(unreachable);
}

/** Reads every page of a list, and joins the items in field and their usage. */
export async function listAll(method, field, request) {
  const all = { [field]: [], usage: {} };
  let pageToken = "";
  do {
    const page = await call(method, { ...request, pageSize: 1000, pageToken });
    all[field].push(...page[field]);
    Object.assign(all.usage, page.usage);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return all;
}

/** Turns the failure of a call into null if it has one of these codes. */
export const unless = (...codes) => (error) => {
  if (codes.includes(error.code)) return null;
  throw error;
};

/**
 * Returns a function like call, for writes. A write whose outcome is unknown keeps its requestId
 * when it is sent again unchanged, so it takes effect once.
 */
export function writer() {
  const open = new Map();
  return async (method, request) => {
    const key = JSON.stringify([method, request]);
    const requestId = open.get(key) ?? `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
    open.delete(key);
    try {
      return await call(method, { ...request, requestId });
    } catch (error) {
      if (error.uncertain) open.set(key, requestId);
      throw error;
    }
  };
}

/** Yields the messages of a server stream. Each frame is a byte of flags, a 32-bit length and JSON. */
export async function* stream(method, request, signal) {
  const message = new TextEncoder().encode(JSON.stringify(request));
  const frame = new Uint8Array(5 + message.length);
  new DataView(frame.buffer).setUint32(1, message.length);
  frame.set(message, 5);
  const reader = (await post(method, "application/connect+json", frame, signal)).body.getReader();
  let buffer = new Uint8Array();
  for (;;) {
    const { value, done } = await reader.read();
    if (done) throw new ApiError();
    const joined = new Uint8Array(buffer.length + value.length);
    joined.set(buffer);
    joined.set(value, buffer.length);
    for (buffer = joined; buffer.length >= 5;) {
      const end = 5 + new DataView(buffer.buffer, buffer.byteOffset).getUint32(1);
      if (buffer.length < end) break;
      const body = JSON.parse(new TextDecoder().decode(buffer.subarray(5, end)));
      if (buffer[0] & 2) throw new ApiError(body.error);
      yield body;
      buffer = buffer.subarray(end);
    }
  }
}
