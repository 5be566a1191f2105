// Requests to the service. Addresses are relative, so that a proxy may serve it under any path.

const READ_TIMEOUT = 15_000;
const WRITE_TIMEOUT = 120_000; // an answer may wait for a training to end

export class Unreachable extends Error {}

export class SignedOut extends Error {}

/** The service has said no, with the cause and the remedy. */
export class Refused extends Error {
  constructor(detail, status) {
    super(detail);
    this.isAboutAddress = status === 404 || status === 422;
  }
}

export const assetPath = (asset) => `assets/${encodeURIComponent(asset)}`;

export const eventPath = (asset, id) => `${assetPath(asset)}/events/${encodeURIComponent(id)}`;

export function apiAddress(path, query) {
  return query ? `api/${path}?${new URLSearchParams(query)}` : `api/${path}`;
}

export function read(path, query) {
  return request(apiAddress(path, query), { signal: AbortSignal.timeout(READ_TIMEOUT) });
}

export function post(path, body) {
  return request(apiAddress(path), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(WRITE_TIMEOUT),
  });
}

export function remove(path, query) {
  const signal = AbortSignal.timeout(WRITE_TIMEOUT);
  return request(apiAddress(path, query), { method: "DELETE", signal });
}

async function request(address, options) {
  let response;
  let content;
  try {
    response = await fetch(address, { cache: "no-store", ...options });
    content = await response.json();
  } catch {
    // What is not JSON comes from a proxy, whose service is gone.
  }
  if (response?.status === 401) throw new SignedOut("You are signed out. Sign in, and try again.");
  if (content === undefined) {
    throw new Unreachable("The service did not answer, so this may not have been saved.");
  }
  if (!response.ok) throw new Refused(content.detail, response.status);
  return content;
}
