import { h } from "./dom.js";
import { sessionPath, withQuery } from "./routes.js";
import { card, valueBlock } from "./widgets.js";

export function outputCard(session, { step, output, output_cut }) {
  if (output === null) return null;
  const href = withQuery(`api/${sessionPath(session)}/output`, { step });
  const whole = h("a", { href, download: "output.json" }, "Download all of it.");
  return card("Output", valueBlock(output), output_cut && h("p.muted.small", "This is its start. ", whole));
}
