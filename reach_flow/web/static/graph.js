import { h, svg } from "./dom.js";
import { duration, number, shortened } from "./format.js";
import { sessionLink } from "./routes.js";

const BOX = { width: 164, height: 54 };
const GAP = { x: 40, y: 16 };
const PADDING = 12;
const ruler = document.createElement("canvas").getContext("2d");
// As `.graph .name` in charts.css.
ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;

/** Puts the steps of one level in columns, each to the right of all that it needs. */
function layOut(nodes, parent) {
  const boxes = new Map();
  for (const node of nodes.filter((each) => (each.parent || null) === parent)) {
    const inner = layOut(nodes, node.id);
    const size = inner.boxes.size
      ? { width: inner.width + 2 * PADDING, height: BOX.height + inner.height + 2 * PADDING }
      : BOX;
    boxes.set(node.id, { node, inner, ...size });
  }
  const columnOf = (box) => {
    if (box.column === undefined) {
      box.column = 0;
      box.needs = box.node.needs.map((id) => boxes.get(id)).filter((each) => each && each !== box);
      box.column = Math.max(0, ...box.needs.map((each) => columnOf(each) + 1));
    }
    return box.column;
  };
  const columns = [];
  for (const box of boxes.values()) (columns[columnOf(box)] ??= []).push(box);
  let [left, height] = [0, 0];
  for (const column of columns.filter(Boolean)) {
    let top = 0;
    for (const box of column) {
      [box.x, box.y] = [left, top];
      top += box.height + GAP.y;
    }
    left += Math.max(...column.map((box) => box.width)) + GAP.x;
    height = Math.max(height, top - GAP.y);
  }
  return { boxes, width: Math.max(0, left - GAP.x), height };
}

function ancestorsOf(box, found = new Set()) {
  for (const need of box.needs) if (!found.has(need)) ancestorsOf(need, found.add(need));
  return found;
}

/** An arrow that a longer path already implies would only cross other boxes. */
function directNeeds(box) {
  const implied = new Set(box.needs.flatMap((need) => [...ancestorsOf(need)]));
  return box.needs.filter((need) => !implied.has(need));
}

function edge(from, to) {
  const [x1, y1, x2, y2] = [from.x + from.width, from.y + BOX.height / 2, to.x, to.y + BOX.height / 2];
  const [bend, middle] = [x2 - GAP.x, x2 - GAP.x / 2];
  return [
    svg("path.edge", { d: `M${x1} ${y1}H${bend}C${middle} ${y1} ${middle} ${y2} ${x2 - 6} ${y2}` }),
    svg("path.arrow", { d: `M${x2} ${y2}l-7 -4v8z` }),
  ];
}

function captionOf({ status, done, total, seconds }) {
  if (!total) return status === "succeeded" ? duration(seconds) : status;
  // `total` counts the items that have started, which is all of them only once the loop has succeeded.
  return status === "succeeded" ? `${number(done)} of ${number(total)}` : `${number(done)} done`;
}

/** SVG text does not end in an ellipsis by itself, and a Chinese character is as wide as two letters. */
function fitted(text, width) {
  let shown = text;
  for (let most = text.length; ruler.measureText(shown).width > width; most--) shown = shortened(text, most);
  return shown;
}

function drawBox(box, session, progressOf) {
  const { node, inner } = box;
  const progress = progressOf(node) ?? { status: "pending" };
  const { status, address } = progress;
  const name = node.id.split(".").at(-1);
  const face = [
    svg("title", `${node.id}: ${status}`),
    svg("rect.box", { width: box.width, height: BOX.height, rx: 9 }),
    svg("text.name", { x: 12, y: 23 }, fitted(name, box.width - 2 * PADDING)),
    svg("text.caption", { x: 12, y: 41 }, `${node.kind} · ${captionOf(progress)}`),
  ];
  return svg(
    "g",
    { transform: `translate(${box.x} ${box.y})` },
    inner.boxes.size > 0 && svg("rect.frame", { width: box.width, height: box.height, rx: 9 }),
    address ? svg(`a.${status}`, { href: sessionLink(session, address) }, face) : svg(`g.${status}`, face),
    svg("g", { transform: `translate(${PADDING} ${BOX.height + PADDING})` }, drawLevel(inner, session, progressOf)),
  );
}

function drawLevel(level, session, progressOf) {
  const boxes = [...level.boxes.values()];
  return [
    boxes.map((box) => directNeeds(box).map((need) => edge(need, box))),
    boxes.map((box) => drawBox(box, session, progressOf)),
  ];
}

export function graph(nodes, session, progressOf) {
  const level = layOut(nodes, null);
  const [width, height] = [level.width + 4, level.height + 4];
  const frame = { width, height, viewBox: `-2 -2 ${width} ${height}`, "aria-label": "The steps, and what each needs" };
  return h("div.scroll", svg("svg.graph", frame, drawLevel(level, session, progressOf)));
}
