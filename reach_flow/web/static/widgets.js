import { fill, h } from "./dom.js";
import { asText, date, moment, number } from "./format.js";

const LONGEST_SHOWN = 100_000;

export const badge = (status) => h(`span.badge.${status.replace(/\W/g, "-")}`, status);
export const failure = (text) => (text ? h("p.notice.failed", { role: "alert" }, asText(text)) : null);
export const empty = (...text) => h("p.empty", ...text);
export const card = (title, ...body) => h("section.card.stack", title && h("h2", title), body);
export const when = (time) => (time ? h("time", { title: date(time).toString() }, moment(time)) : null);

export const heading = (title, explanation, ...actions) =>
  h("header.row.spread", h("div", h("h1", title), h("p.muted", explanation)), actions);

export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  return h("dl.facts", known.map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

/** Each column is `[title, cellOf(row), ".classes"]`. */
export function table(columns, rows) {
  const titles = columns.map(([title, , classes = ""]) => h(`th${classes}`, { scope: "col" }, title));
  const line = (row) => h("tr", columns.map(([, cellOf, classes = ""]) => h(`td${classes}`, [cellOf(row)])));
  return h("div.scroll", h("table", h("thead", h("tr", titles)), h("tbody", rows.map(line))));
}

export function valueBlock(value) {
  const text = asText(value ?? null);
  if (text.length <= LONGEST_SHOWN) return h("pre", text);
  const block = h("div.stack.tight");
  const showAll = h("button", { onclick: () => fill(block, h("pre", text)) }, `Show all ${number(text.length)} characters`);
  return fill(block, h("pre", text.slice(0, LONGEST_SHOWN)), h("div", showAll));
}

/** Keeps the button disabled while `act` runs, and puts what went wrong into `faults`. */
export async function attempt(button, faults, act) {
  button.disabled = true;
  fill(faults);
  try {
    await act();
  } catch (error) {
    fill(faults, failure(error.message));
  } finally {
    button.disabled = false;
  }
}

export function actionButton(selector, label, faults, act) {
  const button = h(selector, { type: "button", onclick: () => attempt(button, faults, act) }, label);
  return button;
}

export function form(label, body, act, ...otherButtons) {
  const faults = h("div");
  const button = h("button.primary", label);
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(button, faults, act);
  };
  const others = otherButtons.map(([selector, text, other]) => actionButton(selector, text, faults, other));
  return h("form.stack", { onsubmit }, body, faults, h("div.row", button, others));
}

export function select(label, options, chosen, onchange) {
  const choices = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { "aria-label": label, onchange: (event) => onchange(event.target.value) }, choices);
}
