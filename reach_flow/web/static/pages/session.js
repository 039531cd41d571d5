import { plain } from "../addresses.js";
import { follow, get, post } from "../api.js";
import { decisionList } from "../decisions.js";
import { h, region } from "../dom.js";
import { dollars, number } from "../format.js";
import { graph } from "../graph.js";
import { logsCard } from "../logs.js";
import { outputCard } from "../output.js";
import { sessionLink, sessionPath, withQuery } from "../routes.js";
import { spanReader } from "../spans.js";
import { timeline } from "../timeline.js";
import { actionButton, badge, card, facts, failure, table, valueBlock, when } from "../widgets.js";

const RESUMABLE = ["failed", "paused", "interrupted", "cancelled", "waiting"];
const sum = (counts) => Object.values(counts).reduce((total, count) => total + count, 0);

function header(session, act, faults) {
  const cancel = () => confirm(`Cancel ${session.session}? It can be resumed later.`) && act("cancel");
  return h(
    "header.row.spread",
    h("div.row", h("h1", session.session), badge(session.status)),
    h(
      "div.row",
      RESUMABLE.includes(session.status) && actionButton("button", "Resume", faults, () => act("resume")),
      !["succeeded", "cancelled"].includes(session.status) && actionButton("button.danger", "Cancel", faults, cancel),
    ),
  );
}

function summary({ workflow, started_at, updated_at, model, usage, error, status }) {
  return [
    facts({
      Workflow: h("a", { href: withQuery("#/sessions", { workflow }) }, workflow),
      Started: when(started_at),
      Updated: when(updated_at),
      Model: model,
      Tokens: usage.calls && number(usage.tokens),
      Cost: usage.usd && dollars(usage.usd),
    }),
    failure(status !== "waiting" && error),
  ];
}

/** A loop shows how many of its items have succeeded. A step inside a loop opens that loop. */
function progressIn(steps) {
  return (node) => {
    const [own, items] = steps.filter((each) => plain(each.step) === node.id);
    if (!own) return undefined;
    const { counts } = items?.step.endsWith("[]") ? items : own;
    const total = (counts !== own.counts || own.step.includes("[]")) && sum(counts);
    const address = own.step.split(/\[|#/)[0];
    return { status: own.status, seconds: own.seconds, address, total, done: counts.succeeded ?? 0 };
  };
}

function decisionsCard(decisions, session) {
  const columns = [
    ["Decision", (row) => row.decision],
    ["Step", (row) => row.step && h("a", { href: sessionLink(session, row.step) }, row.step)],
    ["By", (row) => row.by],
    ["Comment", (row) => row.comment],
    ["When", (row) => when(row.at), ".muted.small.wide-only"],
  ];
  return decisions.length > 0 && card("Decisions", table(columns, decisions));
}

export async function sessionPage({ name }, visit) {
  const [path, faults] = [sessionPath(name), h("div")];
  const act = (verb) => post(`${path}/${verb}`).then(() => refresh());
  const top = region((session) => header(session, act, faults));
  const about = region(summary);
  const waiting = decisionList(() => refresh());
  const picture = region((outline, steps) =>
    card("Steps", failure(outline.error), outline.nodes.length > 0 && graph(outline.nodes, name, progressIn(steps))),
  );
  const times = region((spans) => spans.length > 0 && card("Timeline", timeline(spans, name)));
  const inputs = region((values) => Object.keys(values).length > 0 && card("Inputs", valueBlock(values)));
  const output = region((result) => result && outputCard(name, result));
  const decisions = region((rows) => decisionsCard(rows, name));
  const logs = logsCard(name, "");
  const spansOf = spanReader(name);
  let outline, seenVersion;

  async function load() {
    const session = await get(path);
    const version = `${session.status} ${session.updated_at}`;
    if (version !== seenVersion) {
      // A session outlives its workflow's file, and is still worth showing without a graph.
      outline = await get(`${path}/graph`).catch((error) => ({ nodes: [], error: error.message }));
      output.show(session.status === "succeeded" ? await get(`${path}/step?step=`) : null);
      seenVersion = version;
    }
    const hasQuestions = session.status === "waiting" || session.steps.some((each) => each.status === "waiting");
    waiting.show(hasQuestions ? (await get("inbox")).filter((each) => each.session === name) : []);
    top.show({ session: name, status: session.status });
    about.show({ ...session, steps: null });
    picture.show(outline, session.steps);
    times.show(await spansOf(session.steps, outline.nodes));
    inputs.show(session.inputs);
    decisions.show(session.decisions);
    await logs.update();
  }

  const refresh = await visit.keepFresh(load, 3000);
  follow(path, refresh, visit.signal);
  return [top, faults, about, waiting, picture, h("div.halves", times, inputs), output, decisions, logs.element];
}
