import { get } from "../api.js";
import { decisionList } from "../decisions.js";
import { h } from "../dom.js";
import { card, empty, heading } from "../widgets.js";

export async function inboxPage(route, visit) {
  const list = decisionList(() => refresh());
  const nothing = card(null, empty("Nothing waits for you."));
  const refresh = await visit.keepFresh(async () => {
    const entries = await get("inbox");
    list.show(entries);
    nothing.hidden = entries.length > 0;
  }, 3000);
  return h("div.stack.narrow", heading("Inbox", "What waits for a person. Deciding resumes the session."), list, nothing);
}
