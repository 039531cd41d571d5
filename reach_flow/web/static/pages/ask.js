import { get, post } from "../api.js";
import { fill, h, region } from "../dom.js";
import { field } from "../fields.js";
import { asText } from "../format.js";
import { sessionLink } from "../routes.js";
import { badge, card, failure, form, heading } from "../widgets.js";

function exchanges({ session, questions, error, status }) {
  const exchange = (each) =>
    card(
      null,
      h("h2.prose", asText(each.question)),
      each.answer === null ? h("div", badge(each.status)) : h("p.prose", asText(each.answer)),
      each.status !== "queued" && h("a.small", { href: sessionLink(session, each.step) }, "Turns and tool calls"),
    );
  const decide = h("p.notice.waiting", "It waits for you. ", h("a", { href: sessionLink(session) }, "Open the session."));
  return [questions.map(exchange), status === "waiting" ? decide : failure(error)];
}

/** Fetched only when opened, since listing tools may start MCP servers. */
function toolChooser() {
  const list = h("div.stack.tight", h("p.muted", "Loading…"));
  const choice = (tool) =>
    h(
      "label",
      h("input", { type: "checkbox", value: tool.name }),
      " ",
      h("code", tool.name),
      h("span.muted.small", ` ${tool.description?.split("\n")[0] ?? ""}`),
    );
  const load = () => get("tools").then((tools) => tools.map(choice), (error) => failure(error.message));
  const element = h("details", h("summary", "Tools it may use"), list);
  element.addEventListener("toggle", async () => fill(list, await load()), { once: true });
  return { element, read: () => [...list.querySelectorAll(":checked")].map((box) => box.value) };
}

export async function askPage({ name }, visit) {
  const path = name && `ask/${encodeURIComponent(name)}`;
  const conversation = region(exchanges);
  const refresh = name && (await visit.keepFresh(async () => conversation.show(await get(path)), 1000));
  const [task, model, tools] = [h("textarea", { rows: 3, required: true }), h("input"), toolChooser()];
  const send = async () => {
    const body = { task: task.value, session: name, model: model.value.trim() || undefined, tools: tools.read() };
    const { session } = await post("ask", body);
    task.value = "";
    if (name) refresh();
    else location.hash = `#/ask/${encodeURIComponent(session)}`;
  };
  const fields = [field("Question", task), field("Model", model, "Leave it empty for the default."), tools.element];
  const startAnew = name ? h("a.button", { href: "#/ask" }, "New conversation") : null;
  const top = heading("Ask", "An agent with no file to write.", startAnew);
  return h("div.stack.narrow", top, conversation, card(null, form("Ask", fields, send)));
}
