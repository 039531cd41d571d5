import { get } from "./api.js";
import { date } from "./format.js";
import { sessionPath } from "./routes.js";

/** Start times come in whole seconds. Within its second, a step starts once those that it needs have ended. */
function refined(spans, nodes) {
  const byStep = new Map(spans.map((span) => [span.step, span]));
  for (const span of spans) {
    const node = nodes.find((each) => each.id === span.step);
    const ends = (node?.needs ?? []).map((id) => byStep.get(id)).map((need) => (need ? need.start + need.seconds : 0));
    span.start = Math.min(span.start + 1, Math.max(span.start, byStep.get(node?.parent)?.start ?? 0, ...ends));
  }
  return spans;
}

/** When each step outside a loop ran. A step's start is asked for again only once the step has changed. */
export function spanReader(session) {
  const starts = new Map();

  async function spanOf({ step, status, seconds }) {
    const version = `${status} ${seconds}`;
    if (starts.get(step)?.version !== version) {
      const { started_at } = await get(`${sessionPath(session)}/step`, { step });
      starts.set(step, { version, start: date(started_at) / 1000 });
    }
    const { start } = starts.get(step);
    return { step, status, start, seconds: status === "running" ? Math.max(0, Date.now() / 1000 - start) : seconds };
  }

  return async (steps, nodes) => {
    const spans = await Promise.all(steps.filter((each) => !/[[#]/.test(each.step)).map(spanOf));
    return refined(spans.filter((span) => span.start > 0), nodes);
  };
}
