import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { dollars, number } from "../format.js";
import { withQuery } from "../routes.js";
import { spendChart } from "../spend-chart.js";
import { card, empty, facts, heading, select, table } from "../widgets.js";

const PERIODS = ["7", "30", "90"];
const NARROWEST_CHART = 240;
const tokensOf = (row) => row.tokens;
const MEASURES = {
  cost: { valueOf: (row) => row.usd ?? 0, format: dollars },
  tokens: { valueOf: tokensOf, format: (value) => value.toLocaleString("en", { notation: "compact" }) },
};

function lastDays(count) {
  const today = new Date();
  const dayBefore = (back) => new Date(Date.UTC(today.getFullYear(), today.getMonth(), today.getDate() - back));
  return Array.from({ length: count }, (_, place) => dayBefore(count - 1 - place).toISOString().slice(0, 10));
}

function chart(rows, period, measure, visit) {
  const spent = new Map(rows.map((row) => [row.day, measure.valueOf(row)]));
  // The server's today may be the browser's tomorrow.
  const days = [...new Set([...lastDays(period), ...spent.keys()])].sort();
  const values = days.map((day) => ({ day, value: spent.get(day) ?? 0 }));
  const holder = h("div");
  const draw = () => holder.isConnected && fill(holder, spendChart(values, Math.max(NARROWEST_CHART, holder.clientWidth), measure.format));
  const observer = new ResizeObserver(() => requestAnimationFrame(draw));
  observer.observe(holder);
  visit.signal.addEventListener("abort", () => observer.disconnect());
  return holder;
}

function breakdown(title, key, rows, measure) {
  const columns = [
    [title, (row) => row[key]],
    ["Calls", (row) => number(row.calls), ".number"],
    ["Tokens", (row) => number(tokensOf(row)), ".number"],
    ["Cost", (row) => dollars(row.usd), ".number"],
  ];
  return card(`By ${key}`, table(columns, rows.toSorted((a, b) => measure.valueOf(b) - measure.valueOf(a))));
}

export async function spendPage({ query }, visit) {
  const period = PERIODS.includes(query.days) ? query.days : "30";
  const measureName = query.measure === "tokens" ? "tokens" : "cost";
  const measure = MEASURES[measureName];
  const usageBy = (by) => get("usage", { by, since: `${period}d` });
  const [days, workflows, models] = await Promise.all(["day", "workflow", "model"].map(usageBy));
  const choose = (key) => (value) => (location.hash = withQuery("#/spend", { ...query, [key]: value }));
  const choices = h(
    "div.row",
    select("Measure", [["cost", "Cost"], ["tokens", "Tokens"]], measureName, choose("measure")),
    select("Period", PERIODS.map((each) => [each, `Last ${each} days`]), period, choose("days")),
  );
  const top = heading("Spend", "What model calls have cost.", choices);
  if (!days.length) return [top, card(null, empty(`No model was called in the last ${period} days.`))];
  const total = (valueOf) => days.reduce((sum, row) => sum + valueOf(row), 0);
  const unpriced = total((row) => row.unpriced_calls);
  const totals = facts({
    Cost: dollars(days.some((row) => row.usd !== null) ? total(MEASURES.cost.valueOf) : null),
    Tokens: number(total(tokensOf)),
    Calls: number(total((row) => row.calls)),
    "Calls with no known price": unpriced && number(unpriced),
  });
  return [
    top,
    totals,
    card(`${measureName === "cost" ? "Cost" : "Tokens"} per day`, chart(days, Number(period), measure, visit)),
    h("div.halves", breakdown("Workflow", "workflow", workflows, measure), breakdown("Model", "model", models, measure)),
  ];
}
