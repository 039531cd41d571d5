import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { askPage } from "./pages/ask.js";
import { inboxPage } from "./pages/inbox.js";
import { schedulesPage } from "./pages/schedules.js";
import { sessionPage } from "./pages/session.js";
import { sessionsPage } from "./pages/sessions.js";
import { spendPage } from "./pages/spend.js";
import { stepPage } from "./pages/step.js";
import { startPage, workflowsPage } from "./pages/workflows.js";
import { currentRoute } from "./routes.js";
import { Visit } from "./visit.js";
import { empty, failure } from "./widgets.js";

const PAGES = {
  sessions: ({ name, query }) => (name ? (query.step ? stepPage : sessionPage) : sessionsPage),
  workflows: ({ name }) => (name ? startPage : workflowsPage),
  inbox: () => inboxPage,
  schedules: () => schedulesPage,
  spend: () => spendPage,
  ask: () => askPage,
};
const main = document.querySelector("main");
let current;

async function draw(visit) {
  const route = currentRoute();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${route.section}` ? "page" : null;
  }
  if (Object.hasOwn(PAGES, route.section)) return PAGES[route.section](route)(route, visit);
  return empty("There is no such page. ", h("a", { href: "#/sessions" }, "See the sessions."));
}

async function navigate() {
  current?.end();
  const visit = (current = new Visit());
  const page = await draw(visit).catch((error) => failure(error.message));
  if (visit !== current) return;
  fill(main, h("div.stack", visit.faults, page));
  document.title = [main.querySelector("h1")?.textContent, "reach-flow"].filter(Boolean).join(" · ");
  scrollTo(0, 0);
}

async function countWaiting() {
  // The page itself reports a server that is down.
  const waiting = await get("inbox").catch(() => []);
  Object.assign(document.getElementById("waiting"), { textContent: waiting.length, hidden: !waiting.length });
}

addEventListener("hashchange", navigate);
navigate();
addEventListener("posted", await new Visit().keepFresh(countWaiting, 5000));
