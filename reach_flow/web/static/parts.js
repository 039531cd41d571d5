import { get } from "./api.js";
import { h, region } from "./dom.js";
import { asText, duration, number, shortened } from "./format.js";
import { sessionLink, sessionPath } from "./routes.js";
import { actionButton, badge, card, failure, table, valueBlock } from "./widgets.js";

const PAGE = 50;
const brief = (value) => shortened(typeof value === "string" ? value : JSON.stringify(value), 120);

function partsTable(parts, linkTo) {
  const outcome = (part) => part.error ?? (part.output === null ? part.reason : brief(part.output));
  const columns = [
    ["Name", linkTo],
    ["Status", (part) => badge(part.status)],
    ["Result", outcome, ".small"],
    ["Attempts", (part) => part.attempts || null, ".number.muted.wide-only"],
    ["Time", (part) => duration(part.seconds), ".number.muted.wide-only"],
  ];
  return table(columns, parts);
}

function exchange(part, linkTo) {
  const { output } = part;
  const isTurn = /#\d+$/.test(part.step);
  const said = () => [
    h("p.prose", output.content),
    (output.tool_calls ?? []).map((call) => h("pre", `${call.function.name}(${asText(call.function.arguments)})`)),
  ];
  return h(
    `div.turn.stack.tight${isTurn ? ".spoken" : ""}`,
    h(
      "div.row.small",
      h("strong", isTurn ? "Model" : "Tool"),
      linkTo(part),
      part.status === "succeeded" ? h("span.muted", duration(part.seconds)) : badge(part.status),
    ),
    failure(part.error),
    output !== null && (isTurn && !part.output_cut ? said() : valueBlock(output)),
  );
}

/** What is inside a step, a page at a time. An agent's turns and calls read as a conversation. */
export function partsCard(session, step, isAgent) {
  const faults = h("div");
  const linkTo = (part) => h("a", { href: sessionLink(session, part.step) }, part.step.slice(step.length).replace(/^\./, ""));
  let wanted = 0;
  const turnTo = (label, offset) => actionButton("button", label, faults, () => ((wanted = offset), update()));
  const element = region(({ parts, total, offset }) => {
    if (!total) return null;
    const isLoop = parts[0]?.step[step.length] === "[";
    const isConversation = isAgent && !isLoop;
    const pager = h(
      "div.row",
      h("span.muted.small", `${number(offset + 1)}–${number(offset + parts.length)} of ${number(total)}`),
      offset > 0 && turnTo("Previous", Math.max(0, offset - PAGE)),
      offset + PAGE < total && turnTo("Next", offset + PAGE),
    );
    const title = isLoop ? "Items" : isConversation ? "Conversation" : "Inside this step";
    const body = isConversation ? parts.map((part) => exchange(part, linkTo)) : partsTable(parts, linkTo);
    return card(null, h("div.row.spread", h("h2", title), pager), faults, body);
  });

  async function update() {
    const page = await get(`${sessionPath(session)}/parts`, { step, offset: wanted, limit: PAGE });
    if (page.offset === wanted) element.show(page);
  }

  return { element, update };
}
