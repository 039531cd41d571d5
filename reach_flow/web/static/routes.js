export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value !== null && value !== undefined);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const sessionPath = (session) => `sessions/${encodeURIComponent(session)}`;
export const sessionLink = (session, step) => withQuery(`#/${sessionPath(session)}`, { step });

export function currentRoute() {
  const address = new URL(`/${location.hash.replace(/^#\/*/, "")}`, location.origin);
  const [section, name] = address.pathname.slice(1).split("/").map(decodeURIComponent);
  return { section: section || "sessions", name, query: Object.fromEntries(address.searchParams) };
}
