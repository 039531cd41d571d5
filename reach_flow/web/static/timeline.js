import { h, svg } from "./dom.js";
import { duration } from "./format.js";
import { sessionLink } from "./routes.js";

const THINNEST_PERCENT = 0.8;

/** Each span is `{step, status, start, seconds}`. Time in which nothing ran, such as a wait, is left out. */
export function timeline(spans, session) {
  const offsets = new Map();
  let [busyUntil, idle] = [0, 0];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    idle += Math.max(0, span.start - busyUntil);
    busyUntil = Math.max(busyUntil, span.start + span.seconds);
    offsets.set(span, span.start - idle);
  }
  const percentOf = (seconds) => (seconds / (busyUntil - idle || 1)) * (100 - THINNEST_PERCENT);
  const line = (span) => [
    h("a", { href: sessionLink(session, span.step) }, span.step),
    svg(
      "svg",
      { width: "100%", height: 12, role: "img", "aria-label": span.status },
      svg("rect.track", { width: "100%", height: 12, rx: 3 }),
      svg(`rect.bar.${span.status}`, {
        x: `${percentOf(offsets.get(span))}%`,
        width: `${percentOf(span.seconds) + THINNEST_PERCENT}%`,
        height: 12,
        rx: 3,
      }),
    ),
    h("span.muted.small.number", span.status === "succeeded" ? duration(span.seconds) : span.status),
  ];
  return h("div.timeline", spans.map(line));
}
