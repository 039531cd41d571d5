import { post } from "./api.js";
import { h } from "./dom.js";
import { field, parseJson, schemaFields } from "./fields.js";
import { sessionLink, sessionPath } from "./routes.js";
import { form, when } from "./widgets.js";

function approvalForm(entry, send) {
  // In an <input>, Enter would approve, even after the reason for a rejection.
  const [inputs, comment] = [schemaFields(entry.inputs), h("textarea", { rows: 1 })];
  const decide = (verb, body) => send(verb, { step: entry.step, comment: comment.value || undefined, ...body });
  return form(
    "Approve",
    [inputs.elements, field("Comment", comment)],
    () => decide("approve", { inputs: inputs.read() }),
    ["button.danger", "Reject", () => decide("reject")],
  );
}

function effectForm(entry, send) {
  const output = h("textarea", { rows: 1 });
  const resolve = (verb, body) => send("resolve", { step: entry.step, as: verb, ...body });
  return form(
    "It happened",
    field("Output", output, "If it happened: its result as JSON, for later steps. Optional."),
    () => resolve("done", output.value.trim() ? { output: parseJson("The output", output.value) } : {}),
    ["button", "Run it again", () => resolve("retry")],
    ["button", "Skip it", () => resolve("skip")],
  );
}

const resumeForm = (entry, send) => form("Resume", [], () => send("resume", {}));
const KINDS = { approve: ["Approval", approvalForm], resolve: ["Unknown effect", effectForm] };

function decisionCard(entry, onDecided) {
  const [title, formFor] = KINDS[entry.action] ?? ["Cannot go on", resumeForm];
  const send = async (verb, body) => {
    await post(`${sessionPath(entry.session)}/${verb}`, body);
    onDecided();
  };
  const place = [
    h("a", { href: sessionLink(entry.session) }, entry.session),
    entry.step ? [" / ", h("a", { href: sessionLink(entry.session, entry.step) }, entry.step)] : null,
  ];
  return h(
    "section.card.attention.stack",
    h("div.row.spread", h("h3", title), h("p.small", place)),
    h("h2.prose", entry.message),
    entry.expires_at ? h("p.muted.small", "Expires ", when(entry.expires_at)) : null,
    formFor(entry, send),
  );
}

/** A card stays in place for as long as its question does, so an update never wipes what is being typed. */
export function decisionList(onDecided) {
  const element = h("div.stack");
  const cards = new Map();
  element.show = (entries) => {
    const keyOf = (entry) => JSON.stringify([entry.session, entry.step, entry.action, entry.message]);
    const wanted = new Map(entries.map((entry) => [keyOf(entry), entry]));
    for (const [key, card] of cards) if (!wanted.has(key) && cards.delete(key)) card.remove();
    for (const [key, entry] of wanted) {
      if (!cards.has(key)) cards.set(key, element.appendChild(decisionCard(entry, onDecided)));
    }
  };
  return element;
}
