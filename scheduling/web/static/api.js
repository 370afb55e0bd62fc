// Calls the API of the server that the page came from, and no other.

import { askForKey, key } from "./key.js";

const PATIENCE_MS = 30_000;
const ROOT = new URL("..", import.meta.url).pathname.slice(0, -1); // usually /api

export class ApiError extends Error {
  /** `status` is 0 when no reply came. */
  constructor(status, message, details = [], code = null) {
    super(message);
    this.status = status;
    this.code = code; // only if the API itself answered
    this.details = details;
  }

  /** Whether the request itself was at fault, so that sending it again cannot help. */
  get refused() {
    return this.status >= 400 && this.status < 500 && this.status !== 429;
  }

  /** For a GET of one thing: whether there is none, or can be none by that name. */
  get missing() {
    return this.status === 404 || this.status === 400;
  }

  /** Whether the server may have acted on the request all the same. A gateway's 504 says nothing about that. */
  get unsure() {
    return this.status === 0 || this.status >= 500;
  }
}

/** A change whose outcome is not known. Its message says so. */
export class Doubt extends ApiError {}

/** The reply as text. A body is text too, so that no number is rounded on its way through JavaScript. */
export async function send(method, path, options = {}) {
  const { body, headers, signal } = options;
  const sent = key();
  let response, text;
  try {
    response = await fetch(`${ROOT}${path}`, {
      method,
      body,
      headers: {
        ...headers,
        ...(body && { "Content-Type": "application/json" }),
        ...(sent && { "x-functions-key": sent }),
      },
      signal: AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), signal].filter(Boolean)),
      cache: "no-store",
      redirect: "error",
    });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw new ApiError(0, "The server is not answering.");
  }
  if (response.ok) return text;
  if (response.status !== 401) throw failure(response, text);
  if (key() !== sent || (await askForKey({ background: Boolean(signal) }))) return send(method, path, options);
  throw new ApiError(401, "The server needs a host key.");
}

function failure({ status, headers }, text) {
  try {
    const { message, details, code } = JSON.parse(text).error;
    const wait = status === 429 && headers.get("Retry-After");
    return new ApiError(status, wait ? `${message} Try again in ${wait} s.` : message, details, code);
  } catch {
    // A gateway or the Functions host answered in the API's place.
    return new ApiError(status, `The server is not answering properly (HTTP ${status}).`);
  }
}

export const get = async (path, signal) => JSON.parse(await send("GET", path, { signal }));

/** As `get`, with null for what does not exist. */
export const find = (path, signal) =>
  get(path, signal).catch((error) => (error.missing ? null : Promise.reject(error)));

const inDoubt = new WeakSet();

/**
 * Sends a request that changes something, and resolves to the parsed reply. If the reply is lost, `check()` reads the
 * state again, and resolves to what stands for the reply, or to nothing if the change is not there. With no `check`
 * the request is sent once more, so it must be one that takes effect once.
 *
 * A lost request can arrive late. So another call for the same `intent`, which is any object, checks before it sends.
 *
 * If the outcome stays unknown, it throws a Doubt. Never tell the reader that nothing was changed then.
 */
export async function change(method, path, { check, intent, ...options } = {}) {
  const request = async () => JSON.parse((await send(method, path, options)) || "{}");
  const arrived = inDoubt.has(intent) && (await check());
  if (arrived) return arrived;
  try {
    return await request();
  } catch (error) {
    if (!error.unsure) throw error;
    if (intent) inDoubt.add(intent);
    let found;
    try {
      found = await (check ?? request)();
    } catch (next) {
      if (!(next instanceof ApiError)) throw next;
      throw new Doubt(error.status, `${error.message} The change may have been made.`);
    }
    if (found) return found;
    throw new Doubt(error.status, `${error.message} The change is not there now, but it may still arrive.`);
  }
}

/** Deletes a job or a target. If the reply is lost, it looks whether the thing is gone. */
export const deleteAt = (path) => change("DELETE", path, { check: async () => !(await find(path)) });
