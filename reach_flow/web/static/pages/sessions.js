import { get } from "../api.js";
import { h, region } from "../dom.js";
import { shortened } from "../format.js";
import { sessionLink, withQuery } from "../routes.js";
import { badge, card, empty, heading, select, table, when } from "../widgets.js";

const PAGE = 50;
const STATUSES = ["running", "queued", "waiting", "failed", "succeeded", "paused", "interrupted", "cancelled"];
const firstLine = (text) => shortened(text?.split("\n")[0], 140);
const COLUMNS = [
  ["Session", (row) => [h("a", { href: sessionLink(row.session) }, row.session), h("p.muted.small.wide-only", firstLine(row.error))]],
  ["Workflow", (row) => row.workflow, ".wide-only"],
  ["Status", (row) => badge(row.status)],
  ["Started", (row) => when(row.started_at), ".muted.small"],
  ["Updated", (row) => when(row.updated_at), ".muted.small.wide-only"],
];

function listing(rows, { before, ...filters }) {
  const shown = rows.slice(0, PAGE);
  const pageLink = (label, start) => h("a.button", { href: withQuery("#/sessions", { ...filters, before: start }) }, label);
  if (rows.length) {
    const older = rows.length > PAGE && pageLink("Older", shown.at(-1).session);
    return [table(COLUMNS, shown), h("div.row", [before ? pageLink("Newest") : null, older])];
  }
  if (before || Object.values(filters).some(Boolean)) return empty("No session matches.");
  return empty("There are no sessions yet. ", h("a", { href: "#/workflows" }, "Start a workflow."));
}

export async function sessionsPage({ query }, visit) {
  const list = region(listing);
  const load = async () => {
    const asked = { ...query };
    list.show(await get("sessions", { ...asked, limit: PAGE + 1 }), asked);
  };
  const [refresh, workflows] = await Promise.all([visit.keepFresh(load, 3000), get("workflows")]);
  const filter = (key) => (value) => {
    query = { ...query, [key]: value, before: undefined };
    history.replaceState(null, "", withQuery("#/sessions", query));
    refresh();
  };
  const names = [...new Set([...workflows.map((each) => each.name), query.workflow])].filter(Boolean);
  const options = (any, values) => [["", any], ...values.map((value) => [value, value])];
  const search = { type: "search", placeholder: "Search by id", "aria-label": "Search", value: query.q };
  const filters = h(
    "div.row",
    h("input.grow", { ...search, oninput: (event) => filter("q")(event.target.value) }),
    select("Status", options("Any status", STATUSES), query.status, filter("status")),
    select("Workflow", options("Any workflow", names), query.workflow, filter("workflow")),
  );
  const start = h("a.button.primary", { href: "#/workflows" }, "Start a workflow");
  return [heading("Sessions", "Newest first.", start), card(null, filters, list)];
}
