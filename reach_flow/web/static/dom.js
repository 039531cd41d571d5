// Strings only ever become text nodes, so nothing that a step returns can turn into markup.

const SVG = "http://www.w3.org/2000/svg";
const isShown = (value) => value !== null && value !== undefined && value !== false;

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

function build(create, selector, contents) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes.filter(Boolean));
  const attributes = contents[0]?.constructor === Object ? contents.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, contents);
}

/** `h("a.button", {href}, "text", child)`; the attributes are optional. */
export const h = (selector, ...contents) => build((tag) => document.createElement(tag), selector, contents);
export const svg = (selector, ...contents) => build((tag) => document.createElementNS(SVG, tag), selector, contents);

/** Redraws only when its data changes, so that live updates keep selections, scrolling and typing. */
export function region(draw) {
  const element = h("div.stack");
  let drawn;
  element.show = (...data) => {
    const text = JSON.stringify(data);
    if (text === drawn) return;
    drawn = text;
    const scrolled = [...element.querySelectorAll(".scroll")].map((each) => each.scrollLeft);
    fill(element, draw(...data));
    element.querySelectorAll(".scroll").forEach((each, place) => (each.scrollLeft = scrolled[place] ?? 0));
  };
  return element;
}
