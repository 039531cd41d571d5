import { get } from "./api.js";
import { h } from "./dom.js";
import { clock } from "./format.js";
import { sessionPath } from "./routes.js";
import { actionButton, card } from "./widgets.js";

const PAGE = 500;
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

/** `update` appends what is new. After a full page it waits for a click, as a log can be huge. */
export function logsCard(session, step) {
  const [lines, faults] = [h("pre", { tabindex: 0 }), h("div")];
  const more = h("div", { hidden: true }, actionButton("button", "Show more", faults, load));
  const element = card("Logs", lines, faults, more);
  let after = 0;
  element.hidden = true;

  async function load() {
    const rows = await get(`${sessionPath(session)}/logs`, { step, after, limit: PAGE });
    const isAtEnd = lines.scrollTop + lines.clientHeight >= lines.scrollHeight - 4;
    for (const row of rows) {
      const source = [clock(row.at), row.step !== step && row.step].filter(Boolean).join(" ");
      lines.append(h("span.log-line", h("span.muted", { title: row.stream }, source), " ", row.text.replace(TERMINAL_CODES, "")));
    }
    if (isAtEnd && more.hidden) lines.scrollTop = lines.scrollHeight;
    after = rows.at(-1)?.number ?? after;
    more.hidden = rows.length < PAGE;
    element.hidden = !after;
  }

  return { element, update: () => more.hidden && load() };
}
