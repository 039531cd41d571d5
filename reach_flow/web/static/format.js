export const number = (value) => (value ?? 0).toLocaleString("en");
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
export const shortened = (text, most) => text?.replace(new RegExp(`^(.{${most}}).+`, "su"), "$1…");
export const date = (time) => new Date(typeof time === "number" ? time * 1000 : time);

/** An integer too long for a JavaScript number, such as an order's id, keeps its digits for `JSON.stringify`. */
export const fromJson = (text) =>
  JSON.parse(text, (key, value, { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value,
  );

export function dollars(usd) {
  if (usd === null || usd === undefined) return "no price";
  const digits = usd > 0 && usd < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return usd.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
}

export function duration(seconds) {
  if (seconds === null || seconds === undefined) return "";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

export function moment(time) {
  const at = date(time);
  const year = at.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return at.toLocaleString([], { year, month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

export const clock = (time) => date(time).toLocaleTimeString([], { hourCycle: "h23" });
