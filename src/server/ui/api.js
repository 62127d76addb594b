// Talking to the monitor.

import { query } from "./address.js";
import { sentence } from "./format.js";
import { askFor, keep, tokenFor } from "./tokens.js";

const PATIENCE_MILLISECONDS = 15000;

export class Failure extends Error {
  /**
   * @param {string} message
   * @param {number} status The monitor's own, or 0.
   */
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

/** The monitor's clock, less the reader's. */
let skew = 0;
let round = { reads: new AbortController(), evaluatedAt: Infinity };
/** A reader who has cancelled is not asked again at each refresh. */
let hasDeclined = false;

/** By the monitor's clock, which may not be the reader's. */
export function now() {
  return Date.now() + skew;
}

/** Gives up the reads that are under way. Its `evaluatedAt` will date the oldest of the next, by the reader's clock. */
export function beginReads() {
  round.reads.abort();
  return (round = { reads: new AbortController(), evaluatedAt: Infinity });
}

export function allowAsking() {
  hasDeclined = false;
}

/**
 * @template T
 * @param {string} path
 * @param {import("./address.js").Changes} parameters
 * @returns {Promise<T>}
 */
export async function read(path, parameters = {}) {
  const own = round;
  const { reply, sentAt } = await authorized("read", `${path}?${query(parameters)}`, { signal: own.reads.signal });
  const [time, evaluatedAt] = ["time", "evaluated-at"].map((it) =>
    Date.parse(reply.headers.get(`homeostat-${it}`) ?? ""),
  );
  const answer = await json(reply);
  if (Number.isNaN(time - evaluatedAt)) throw new Failure("Something other than the monitor has answered.");
  skew = time - sentAt;
  own.evaluatedAt = Math.min(own.evaluatedAt, evaluatedAt - skew);
  own.reads.signal.throwIfAborted();
  return answer;
}

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function command(method, path, body) {
  return json((await authorized("admin", path, { method, body: JSON.stringify(body) })).reply);
}

/** @param {Response} reply */
function json(reply) {
  return reply.json().catch(() => {
    throw new Failure("What came back is not the monitor's answer, or not all of it.");
  });
}

/**
 * @param {import("./tokens.js").Role} role
 * @param {string} path
 * @param {RequestInit} request
 */
async function authorized(role, path, request) {
  let token = tokenFor(role);
  for (let isTyped = false; ; isTyped = true) {
    const sentAt = Date.now();
    const reply = await send(path, request, token);
    const failure = reply.ok ? undefined : await failureIn(reply);
    const needsToken = [401, 403].includes(failure?.status ?? 0) && failure?.message.includes("token");
    if (isTyped && !needsToken) keep(role, token);
    if (!failure) return { reply, sentAt };
    if (!needsToken) throw failure;
    const typed = role === "read" && hasDeclined ? undefined : await askFor(role, isTyped);
    hasDeclined ||= role === "read" && typed === undefined;
    if (typed === undefined) throw new Failure(`This needs the ${role} token.`, 401);
    token = typed;
  }
}

/**
 * @param {string} path
 * @param {RequestInit} request
 * @param {string | null} token
 */
function send(path, request, token) {
  /** @type {Record<string, string>} */
  const headers = { "X-Requested-With": "homeostat", "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  const signal = AbortSignal.any([
    AbortSignal.timeout(PATIENCE_MILLISECONDS),
    ...(request.signal ? [request.signal] : []),
  ]);
  return fetch(`api/v1/${path}`, { ...request, headers, signal, cache: "no-store" }).catch(() => {
    throw new Failure("The monitor does not answer.");
  });
}

/**
 * The monitor gives its reasons in plain text. Anything else is a proxy's.
 * @param {Response} reply
 */
async function failureIn(reply) {
  const isOwn = reply.status < 502 && reply.headers.get("content-type")?.startsWith("text/plain");
  if (!isOwn) return new Failure(`The monitor can't be reached: a proxy answers with the status ${reply.status}.`);
  return new Failure(`${sentence((await reply.text()).trim())}.`, reply.status);
}
