import { get, post } from "../api.js";
import { h } from "../dom.js";
import { field, schemaFields } from "../fields.js";
import { sessionLink, withQuery } from "../routes.js";
import { card, empty, failure, form, heading } from "../widgets.js";

function tile(workflow) {
  const about = [h("h2", workflow.name), h("p", workflow.description), h("code.muted", workflow.path)];
  if (workflow.error) return h("div.card.stack", about, failure(workflow.error));
  return h("a.card.stack", { href: `#/workflows/${encodeURIComponent(workflow.path)}` }, about);
}

export async function workflowsPage() {
  const workflows = await get("workflows");
  return [
    heading("Workflows", "Choose one to start."),
    workflows.length ? h("div.tiles", workflows.map(tile)) : card(null, empty("There are no files in workflows/ yet.")),
  ];
}

/** Links go by path, since two files may have one `name`. */
export async function startPage({ name }) {
  const workflow = (await get("workflows")).find((each) => [each.path, each.name].includes(name));
  if (!workflow || workflow.error) throw new Error(workflow?.error ?? `There is no workflow "${name}".`);
  const inputs = schemaFields(workflow.inputs);
  const [session, model] = [h("input"), h("input")];
  const start = async () => {
    const started = await post("sessions", {
      workflow: workflow.path,
      inputs: inputs.read(),
      session: session.value.trim() || undefined,
      model: model.value.trim() || undefined,
    });
    if (!started.created) throw new Error(`The session "${started.session}" already exists. Choose another id.`);
    location.hash = sessionLink(started.session);
  };
  const fields = [
    inputs.elements.length ? inputs.elements : h("p.muted", "This workflow has no inputs."),
    h("h3", "Options"),
    field("Session id", session, "Leave it empty to have one made."),
    field("Model", model, "Replaces the workflow's default model."),
  ];
  const past = h("a", { href: withQuery("#/sessions", { workflow: workflow.name }) }, "Its sessions");
  return h("div.stack.narrow", heading(workflow.name, workflow.description, past), card(null, form("Start", fields, start)));
}
