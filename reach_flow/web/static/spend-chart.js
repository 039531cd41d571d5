import { svg } from "./dom.js";

const HEIGHT = 220;
const MARGIN = { left: 64, top: 10, bottom: 26 };
const LABEL_WIDTH = 70;

function roundStep(most) {
  const rough = (most || 1) / 4;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  return [1, 2, 5, 10].find((factor) => factor * magnitude >= rough) * magnitude;
}

/** `days` has a `{day, value}` for every day, also those with nothing spent. */
export function spendChart(days, width, format) {
  const most = Math.max(...days.map((each) => each.value));
  const step = roundStep(most);
  const steps = Math.max(1, Math.ceil(most / step));
  const floor = HEIGHT - MARGIN.bottom;
  const yOf = (value) => floor - (value / (steps * step)) * (floor - MARGIN.top);
  const slot = (width - MARGIN.left - 10) / days.length;
  const labelEvery = Math.ceil(LABEL_WIDTH / slot);
  const rules = Array.from({ length: steps + 1 }, (_, place) => place * step).map((value) => [
    svg("line.rule", { x1: MARGIN.left, x2: width, y1: yOf(value), y2: yOf(value) }),
    svg("text.caption", { x: MARGIN.left - 8, y: yOf(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const bars = days.map(({ day, value }, place) => {
    const x = MARGIN.left + place * slot;
    const bar = { x: x + slot * 0.15, width: slot * 0.7, y: yOf(value), height: floor - yOf(value), rx: 2 };
    const isLabelled = (days.length - 1 - place) % labelEvery === 0;
    return [
      svg("rect.bar", bar, svg("title", `${day}: ${format(value)}`)),
      isLabelled && svg("text.caption", { x: x + slot / 2, y: HEIGHT - 6, "text-anchor": "middle" }, day.slice(5)),
    ];
  });
  return svg("svg.spend", { viewBox: `0 0 ${width + 8} ${HEIGHT}`, role: "img", "aria-label": "Spend per day" }, rules, bars);
}
