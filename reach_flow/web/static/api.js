import { fromJson } from "./format.js";
import { withQuery } from "./routes.js";

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server cannot be reached. Is `reach-flow serve` still running?");
  });
  if (response.ok) return fromJson(await response.text());
  const { error, fix } = await response.json().catch(() => ({}));
  throw new Error([error ?? `The server answered ${response.status}.`, fix].filter(Boolean).join("\n"));
}

export const get = (path, query) => request(withQuery(path, query));

export async function post(path, body = {}) {
  const headers = { "content-type": "application/json" };
  const answer = await request(path, { method: "POST", headers, body: JSON.stringify(body) });
  dispatchEvent(new Event("posted"));
  return answer;
}

/** Calls `onChange` for each server-sent event. A hidden tab lets go, as browsers allow six connections to a host. */
export function follow(path, onChange, signal) {
  let source;
  const reconnect = () => {
    source?.close();
    if (document.hidden || signal.aborted) return;
    source = new EventSource(`api/${path}/events?follow=true`);
    source.onmessage = onChange;
  };
  document.addEventListener("visibilitychange", reconnect, { signal });
  signal.addEventListener("abort", reconnect);
  reconnect();
}
