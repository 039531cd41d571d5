import { h } from "./dom.js";
import { asText, fromJson } from "./format.js";

let fieldCount = 0;

export function field(label, control, hint) {
  control.id = `field-${++fieldCount}`;
  const note = hint && h("span.muted.small", { id: `${control.id}-hint` }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note || null);
}

export function parseJson(name, text) {
  try {
    return fromJson(text);
  } catch (error) {
    throw new Error(`${name} is not valid JSON: ${error.message}`);
  }
}

function choiceControl(choices, spec, required) {
  const multiple = spec.type === "array";
  const defaults = [spec.default].flat().map(asText);
  const options = choices.map(asText).map((text) => h("option", { selected: defaults.includes(text) }, text));
  const blank = !multiple && spec.default === undefined && h("option");
  const control = h("select", { required, multiple }, blank, options);
  const chosen = () => choices.filter((_, place) => options[place].selected);
  return { control, read: () => (multiple ? chosen() : chosen()[0]) };
}

function controlFor(name, spec, required) {
  const choices = spec.enum ?? spec.items?.enum;
  if (choices) return choiceControl(choices, spec, required);
  if (spec.type === "boolean") {
    const control = h("input", { type: "checkbox", checked: spec.default === true });
    return { control, read: () => control.checked };
  }
  const initial = spec.default === undefined ? "" : asText(spec.default);
  if (spec.type === "integer" || spec.type === "number") {
    const control = h("input", { type: "number", step: spec.type === "integer" ? 1 : "any", required, value: initial });
    // As text, since a long integer would lose digits as a JavaScript number.
    return { control, read: () => control.value || undefined };
  }
  const isJson = spec.type === "array" || spec.type === "object";
  const rows = Math.min(8, Math.max(isJson ? 3 : 1, initial.split("\n").length));
  const control = h("textarea", { required, rows }, initial);
  if (!isJson) return { control, read: () => (control.value || initial ? control.value : undefined) };
  control.placeholder = spec.type === "array" ? 'JSON, such as ["a", "b"]' : 'JSON, such as {"a": 1}';
  return { control, read: () => (control.value.trim() ? parseJson(name, control.value) : undefined) };
}

/** Fields for a JSON Schema. `read` leaves out what is still the default, so the workflow's own applies. */
export function schemaFields(schema) {
  const inputs = Object.entries(schema?.properties ?? {}).map(([name, spec]) => {
    const required = schema.required?.includes(name) ?? false;
    const { control, read } = controlFor(name, spec, required);
    const hint = [required && "Required.", spec.description].filter(Boolean).join(" ");
    const untouched = required ? undefined : JSON.stringify(read());
    const changed = () => (JSON.stringify(read()) === untouched ? undefined : read());
    return { name, changed, element: field(name, control, hint) };
  });
  return {
    elements: inputs.map((each) => each.element),
    read: () => Object.fromEntries(inputs.map((each) => [each.name, each.changed()])),
  };
}
