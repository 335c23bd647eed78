// Calls the HTTP API of the node that served the page.

import { token } from "./session.js";

const READ_TIMEOUT_MS = 15_000;

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 if there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} options @returns {Promise<any>} */
async function call(path, options) {
  let response, body;
  try {
    response = await fetch(`../v1/${path}`, { ...options, cache: "no-store", headers: { Authorization: `Bearer ${token()}` } });
    body = await response.json();
  } catch {
    throw new ApiError("the console's node does not answer", 0);
  }
  if (!response.ok) throw new ApiError(body.message, response.status);
  return body;
}

/** @param {string} path @param {Record<string, any>} query */
export const get = (path, query = {}) =>
  call(`${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) });

/** Has no time limit: a move's target may have much to fetch. @param {string} path @param {object} body */
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });
