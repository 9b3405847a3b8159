// One request to the till. Whatever goes wrong becomes a Failure with a code.

const SLOW_LINK = 200_000; // bytes a second

export class Failure extends Error {
  /**
   * @param {string} code
   * @param {number} status 0 where the till has not answered, or was not asked.
   * @param {Record<string, unknown> & {again?: number[], genuine?: boolean}} facts What the message may tell.
   */
  constructor(code, status = 0, facts = {}) {
    super(code);
    this.code = code;
    this.status = status;
    this.facts = facts;
  }

  /** Whether the till may have done what was asked, though it did not say so. */
  get inDoubt() {
    return this.code === "no_answer" || this.status >= 500;
  }
}

/**
 * @param {unknown} error
 * @param {string[]} codes
 * @returns {error is Failure}
 */
export function failedWith(error, ...codes) {
  return error instanceof Failure && codes.includes(error.code);
}

/**
 * @typedef {object} Request
 * @property {Record<string, string | number | boolean | null | undefined>} [query]
 * @property {Blob | FormData} [body]
 * @property {object} [json]
 * @property {string} [key] An idempotency key.
 * @property {number} [patience] Seconds to wait for the answer, once the body is sent.
 */

/**
 * Gives the answer's JSON, or its bytes if it is a file.
 * @param {string} token
 * @param {string} route Such as "GET session".
 * @param {Request} request
 */
export async function send(token, route, { query = {}, json, body, key, patience = 10 } = {}) {
  const [method, path] = route.split(" ");
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  const headers = new Headers({ Authorization: `Bearer ${encodeURI(token)}` });
  if (key) headers.set("Idempotency-Key", key);
  if (json) headers.set("Content-Type", "application/json");

  const giveUp = new AbortController();
  const timer = setTimeout(() => giveUp.abort(), 1000 * (patience + size(body) / SLOW_LINK));
  const options = { method, headers, body: body ?? JSON.stringify(json), signal: giveUp.signal };
  const { status, answer } = await fetch(`v1/${path}?${search}`, options)
    .then(async (response) => ({ status: response.status, answer: await read(response) }))
    .catch(() => Promise.reject(new Failure("no_answer")))
    .finally(() => clearTimeout(timer));
  if (status >= 300) throw new Failure(answer.code ?? "no_answer", status, answer);
  return answer;
}

/** @param {Response} response */
function read(response) {
  const json = response.status !== 204 && response.headers.get("Content-Type")?.includes("json");
  return json ? response.json() : response.blob();
}

/** @param {Blob | FormData | undefined} body */
function size(body) {
  const parts = body instanceof FormData ? [...body.values()] : [body];
  return parts.reduce((sum, part) => sum + (part instanceof Blob ? part.size : 0), 0);
}
