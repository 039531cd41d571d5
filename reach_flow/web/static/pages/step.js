import { outerAddresses, plain } from "../addresses.js";
import { follow, get } from "../api.js";
import { decisionList } from "../decisions.js";
import { h, region } from "../dom.js";
import { dollars, duration, number } from "../format.js";
import { logsCard } from "../logs.js";
import { outputCard } from "../output.js";
import { partsCard } from "../parts.js";
import { sessionLink, sessionPath } from "../routes.js";
import { badge, card, facts, failure, valueBlock, when } from "../widgets.js";

function trail(session, address) {
  const links = outerAddresses(address).map((outer, place, all) => [
    " / ",
    h("a", { href: sessionLink(session, outer) }, outer.slice(all[place - 1]?.length ?? 0).replace(/^\./, "")),
  ]);
  return h("p.muted", h("a", { href: sessionLink(session) }, `← ${session}`), links);
}

function whyItRan({ status, reason, by_hand }) {
  if (by_hand) return { "Why it has this result": "a person set it by hand" };
  if (["succeeded", "failed", "running"].includes(status)) return { "Why it ran": reason ?? "it had no result yet" };
  return { Why: reason };
}

function summary(step, node) {
  return [
    h("header.row", h("h1", step.step), badge(step.status)),
    facts({
      Kind: node?.kind,
      Started: when(step.started_at),
      Time: step.seconds && duration(step.seconds),
      Attempts: step.attempts,
      Worker: step.worker,
      Tokens: step.usage.calls && number(step.usage.tokens),
      Cost: step.usage.usd && dollars(step.usage.usd),
      ...whyItRan(step),
    }),
    failure(step.status !== "waiting" && step.error),
  ];
}

export async function stepPage({ name, query: { step: address } }, visit) {
  const path = sessionPath(name);
  // Without the workflow's file, all but the settings can still be shown.
  const { nodes } = await get(`${path}/graph`).catch(() => ({ nodes: [] }));
  const node = nodes.find((each) => each.id === plain(address));
  const about = region((step) => summary(step, node));
  const output = region((result) => outputCard(name, result));
  const waiting = decisionList(() => refresh());
  const [parts, logs] = [partsCard(name, address, node?.kind === "agent"), logsCard(name, address)];
  const isHere = (entry) => entry.session === name && [entry.step, ...outerAddresses(entry.step)].includes(address);

  async function load() {
    const [step] = await Promise.all([get(`${path}/step`, { step: address }), parts.update(), logs.update()]);
    waiting.show(step.status === "waiting" ? (await get("inbox")).filter(isHere) : []);
    about.show(step);
    output.show(step);
  }

  const refresh = await visit.keepFresh(load, 3000);
  follow(path, refresh, visit.signal);
  const settings = node?.yaml ? card("Settings", valueBlock(node.yaml), h("p.muted.small", "As the file has them now.")) : null;
  return [trail(name, address), about, waiting, parts.element, h("div.halves", output, settings), logs.element];
}
