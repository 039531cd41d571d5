import { get } from "../api.js";
import { h, region } from "../dom.js";
import { sessionLink, withQuery } from "../routes.js";
import { badge, card, empty, facts, failure, heading, when } from "../widgets.js";

function scheduleCard(schedule) {
  const sessions = h("a", { href: withQuery("#/sessions", { q: `${schedule.name}@` }) }, "Its sessions");
  const last = schedule.last && h("span.row", h("a", { href: sessionLink(schedule.last) }, schedule.last), badge(schedule.status));
  return card(
    null,
    h("div.row.spread", h("h2", schedule.name), sessions),
    failure(schedule.stopped && "Its ticks are not being run. `reach-flow doctor` checks the set-up."),
    facts({
      Workflow: schedule.workflow,
      When: [h("code", schedule.cron), ` in ${schedule.timezone}`],
      "Next tick": schedule.next.replace("T", " "),
      "Last tick": last,
      "Last called": when(schedule.called_at),
      "In the crontab": schedule.installed !== null && (schedule.installed ? "yes" : "no"),
    }),
  );
}

export async function schedulesPage(route, visit) {
  const none = ["A workflow with a ", h("code", "schedule"), " appears here once it has been run or installed."];
  const list = region((schedules) => (schedules.length ? schedules.map(scheduleCard) : card(null, empty(none))));
  await visit.keepFresh(async () => list.show(await get("schedules")), 15_000);
  return [heading("Schedules", "Workflows that run by the clock."), list];
}
