import { fill, h } from "./dom.js";
import { failure } from "./widgets.js";

const SHORTEST_PAUSE_MS = 400;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** One stay on a page. All that keeps the page fresh stops when the visit ends. */
export class Visit {
  faults = h("div");
  #ending = new AbortController();
  signal = this.#ending.signal;

  end() {
    this.#ending.abort();
  }

  /** Loads now, then at intervals and on each call of the returned function, never twice at once. */
  async keepFresh(load, everyMs) {
    await load();
    let isDue = false;
    let wake = () => {};
    const repeat = async () => {
      while (!this.signal.aborted) {
        if (!isDue) await Promise.race([sleep(everyMs), new Promise((resolve) => (wake = resolve))]);
        isDue = false;
        if (this.signal.aborted || document.hidden) continue;
        await load().then(
          () => fill(this.faults),
          (error) => fill(this.faults, failure(error.message)),
        );
        await sleep(SHORTEST_PAUSE_MS);
      }
    };
    const refresh = () => {
      isDue = true;
      wake();
    };
    document.addEventListener("visibilitychange", refresh, { signal: this.signal });
    repeat();
    return refresh;
  }
}
