const KEY = /\[(?:[^\]\\]|\\.)*\]/gs;
const PART = new RegExp(`${KEY.source}|[.#]`, "gs");

/** The step ids alone, as a graph node's id has them: `each[a].inner#2` gives `each.inner`. */
export const plain = (address) => address.replace(KEY, "").replace(/#\d*/g, "");

/** Those of the steps, items and rounds around this one, outermost first. */
export const outerAddresses = (address) => [...address.matchAll(PART)].map((part) => address.slice(0, part.index));
