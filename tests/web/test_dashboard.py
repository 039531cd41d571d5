"""The dashboard in real Chromium, against a real server."""

import os
import re
import shutil
import subprocess

import pytest
from harness import BIN, GATE, wait_for
from mock_server import chat
from playwright.sync_api import expect, sync_playwright

MARKUP = '<img src="x" onerror="document.title=1"><script>document.title=1</script><b>粗体</b>'
QUIET_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
REFUND = f"""
    description: Refunds an order.
    inputs:
      customer: {{type: string}}
      amount: 100
      urgent: false
    steps:
      - id: look_up
        run: "{GATE}"
      - id: check
        approval:
          message: "Refund {{{{ inputs.amount }}}} to {{{{ inputs.customer }}}}?"
          inputs:
            reason: {{type: string}}
      - id: note
        set: "{{{{ steps.check.output.inputs.reason }}}}, urgent: {{{{ inputs.urgent }}}}"
"""

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") == "1" else pytest.skip)("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET_FLAGS)


@pytest.fixture
def dashboard(project, browser):
    """Opens a route. The test fails on a console error or a request to another host."""
    (project.root / "workflows").mkdir()
    page = browser.new_page()
    page.set_default_timeout(60_000)
    errors, requested, origins = [], [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: requested.append(request.url))

    def open_route(route):
        if not origins:
            link = serve(project)
            origins.append(re.match(r"http://[^/]+/", link)[0])
            page.goto(link)
        page.goto(f"{origins[0]}#/{route}")
        return page

    open_route.errors = errors
    yield open_route
    page.close()
    (project.root / "go").touch()
    assert errors == []
    assert [url for url in requested if not url.startswith(origins[0])] == []


def serve(project):
    printed = project.root.parent / "serve.log"
    with printed.open("w") as log:
        command = [BIN / "reach-flow", "serve", "--port", "0"]
        project.started.append(
            subprocess.Popen(command, cwd=project.root, env=project.env, stdout=log, stderr=log)
        )
    link = re.compile(r"(http://\S+token=\S+)\s")
    wait_for(lambda: link.search(printed.read_text()), 60)
    return link.search(printed.read_text())[1]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def status(page):
    return page.locator("main header .badge")


def test_a_workflow_is_started_watched_approved_and_finished(project, dashboard):
    project.write("workflows/refund.yaml", REFUND)
    page = dashboard("workflows")
    page.get_by_role("link", name="refund").click()
    page.get_by_label("customer").fill("客户甲")
    page.get_by_label("amount").fill("250")
    page.get_by_label("urgent").check()
    page.get_by_label("Session id").fill("order-1")
    button(page, "Start").click()

    expect(page.locator(".graph .running")).to_contain_text("look_up")
    (project.root / "go").touch()
    expect(page.locator(".graph .succeeded")).to_contain_text("look_up")
    expect(page.locator(".attention")).to_contain_text("Refund 250 to 客户甲?")
    expect(page.locator("#waiting")).to_have_text("1")
    page.get_by_label("reason").fill("damaged")
    button(page, "Approve").click()

    expect(status(page)).to_have_text("succeeded")
    expect(page.locator("main")).to_contain_text(re.compile("damaged, urgent: true", re.IGNORECASE))
    assert project.json("show", "order-1")["inputs"] == {"customer": "客户甲", "amount": 250, "urgent": True}


def test_markup_is_shown_as_text(project, dashboard):
    project.write("page.txt", MARKUP)
    project.flow({"steps": [{"id": "fetch", "run": "cat page.txt; cat page.txt >&2"}]})
    project.run()
    for route, title in (("sessions/abc", "abc"), ("sessions/abc?step=fetch", "fetch")):
        page = dashboard(route)
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        # Once as the output, and once in the logs.
        expect(page.locator("pre", has_text=MARKUP)).to_have_count(2)
        assert page.locator("main img, main script, main b").count() == 0


def test_the_inbox_rejects(project, dashboard):
    project.write("workflows/ship.yaml", "steps: [{id: check, approval: Ship it?}]")
    project.cli("run", "workflows/ship.yaml", "-s", "abc", code=3)
    page = dashboard("inbox")
    page.get_by_label("Comment").fill("not today")
    button(page, "Reject").click()
    expect(page.get_by_text("Nothing waits")).to_be_visible()
    (decision,) = project.json("show", "abc")["decisions"]
    assert (decision["decision"], decision["comment"]) == ("reject", "not today")


def test_the_inbox_settles_an_unknown_effect(project, dashboard):
    project.write("workflows/pay.yaml", f'steps: [{{id: pay, once: true, run: "{GATE}"}}]')
    (project.root / "w.yaml").symlink_to("workflows/pay.yaml")
    project.crash(project.lines)
    project.run(code=3)
    page = dashboard("inbox")
    page.get_by_label("Output").fill('{"receipt": 7}')
    button(page, "It happened").click()
    expect(page.get_by_text("Nothing waits")).to_be_visible()
    expect(status(dashboard("sessions/abc"))).to_have_text("succeeded")
    assert project.json("output", "abc", "pay") == {"receipt": 7}
    assert project.lines() == ["gate"]


def test_a_session_is_cancelled_and_resumed(project, dashboard):
    project.write("workflows/slow.yaml", f'steps: [{{id: slow, run: "{GATE}"}}]')
    page = dashboard("workflows/slow")
    button(page, "Start").click()
    expect(page.locator(".graph .running")).to_be_visible()
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Cancel").click()
    expect(status(page)).to_have_text("cancelled")
    (project.root / "go").touch()
    button(page, "Resume").click()
    expect(status(page)).to_have_text("succeeded")


def test_items_come_in_pages_with_the_failed_first(project, dashboard):
    loop = {"id": "divide", "for_each": list(range(60)), "set": "{{ 1 / (item - 59) }}"}
    project.flow({"steps": [loop]})
    project.run(code=1)
    page = dashboard("sessions/abc?step=divide")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text("failed")
    button(page, "Next").click()
    expect(rows).to_have_count(10)


def test_sessions_are_filtered(project, dashboard):
    project.flow({"inputs": {"n": 1}, "steps": [{"id": "divide", "set": "{{ 1 / inputs.n }}"}]})
    project.run(session="good")
    project.run("-i", "n=0", session="bad", code=1)
    page = dashboard("sessions")
    names = page.locator("tbody td:first-child a")
    expect(names).to_have_text(["bad", "good"])
    page.get_by_label("Status").select_option("failed")
    expect(names).to_have_text(["bad"])
    page.get_by_label("Search").fill("good")
    expect(page.locator("main")).to_contain_text("No session matches")


def test_a_question_is_answered_and_its_spend_is_charted(server, dashboard):
    server.reply = lambda request: chat("答案是 42")
    page = dashboard("ask")
    page.get_by_label("Question").fill("What is it?")
    page.get_by_text("Tools it may use").click()
    page.get_by_role("checkbox", name=re.compile(r"^read_file\b")).check()
    button(page, "Ask").click()
    expect(page.locator("main")).to_contain_text("答案是 42")
    assert "read_file" in [tool["function"]["name"] for tool in server.requests[0].json["tools"]]
    page.get_by_role("link", name="Turns and tool calls").click()
    expect(page.locator(".turn")).to_contain_text("答案是 42")
    page = dashboard("spend?measure=tokens")
    expect(page.locator(".spend .bar title").last).to_contain_text(": 42")


def test_a_refusal_is_explained_in_the_form(project, dashboard):
    project.write("workflows/one.yaml", "steps: [{id: one, set: 1}]")
    page = dashboard("workflows/one")
    page.get_by_label("Session id").fill("not/an id")
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text("session")
    assert "Failed to load resource" in dashboard.errors.pop()


def test_no_page_is_wider_than_a_phone(project, dashboard):
    project.write("workflows/refund.yaml", REFUND)
    (project.root / "go").touch()
    project.cli("run", "workflows/refund.yaml", "-s", "abc", "-i", f"customer={'x' * 200}", code=3)
    titles = {"sessions/abc": "abc", "sessions/abc?step=check": "check", "workflows/refund": "refund"}
    titles |= {name: name.title() for name in ("sessions", "inbox", "workflows", "schedules", "spend", "ask")}
    for route, title in titles.items():
        page = dashboard(route)
        page.set_viewport_size({"width": 375, "height": 700})
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, route


def test_of_two_workflows_with_one_name_the_chosen_one_starts(project, dashboard):
    for file in ("old", "new"):
        project.write(f"workflows/{file}.yaml", f"{{name: 周报, steps: [{{id: a, set: from {file}}}]}}")
    page = dashboard("workflows")
    page.get_by_role("link", name="old.yaml").click()
    page.get_by_label("Session id").fill("第一周")
    button(page, "Start").click()
    expect(status(page)).to_have_text("succeeded")
    assert project.json("output", "第一周") == "from old"


def test_a_session_id_that_is_taken_is_refused(project, dashboard):
    project.write("workflows/one.yaml", "{inputs: {n: 1}, steps: [{id: one, set: 1}]}")
    project.cli("run", "workflows/one.yaml", "-s", "abc")
    page = dashboard("workflows/one")
    page.get_by_label("Session id").fill("abc")
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text("already exists")


def test_long_integers_keep_their_digits(project, dashboard):
    order = 1234567890123456789
    project.write("workflows/one.yaml", f"{{inputs: {{n: {order}, ids: [1]}}, steps: [{{id: one, set: 1}}]}}")
    page = dashboard("workflows/one")
    expect(page.get_by_label("n", exact=True)).to_have_value(str(order))
    page.get_by_label("ids").fill(f"[{order}]")
    page.get_by_label("Session id").fill("abc")
    button(page, "Start").click()
    expect(status(page)).to_have_text("succeeded")
    assert project.json("show", "abc")["inputs"]["ids"] == [order]
    expect(page.locator("pre").first).to_contain_text(str(order))


def test_enter_in_a_comment_does_not_approve(project, dashboard):
    project.flow("steps: [{id: check, approval: Ship it?}]")
    project.run(code=3)
    page = dashboard("inbox")
    page.get_by_label("Comment").press_sequentially("不行\n金额不对")
    button(page, "Reject").click()
    expect(page.get_by_text("Nothing waits")).to_be_visible()
    (decision,) = project.json("show", "abc")["decisions"]
    assert (decision["decision"], decision["comment"]) == ("reject", "不行\n金额不对")


@pytest.mark.parametrize("name", ["读取所有客户的季度销售数据并且汇总成表", "W" * 18])
def test_a_wide_name_stays_inside_its_box(project, dashboard, name):
    project.flow({"steps": [{"id": name, "set": 1}]})
    project.run()
    page = dashboard("sessions/abc")
    expect(page.locator(".graph .name")).to_contain_text(name[:5])
    text, box = (page.locator(f".graph .{part}").bounding_box() for part in ("name", "box"))
    assert text["x"] + text["width"] < box["x"] + box["width"]


def test_logs_are_shown_without_colour_codes(project, dashboard):
    project.flow({"steps": [{"id": "a", "run": r"printf '\033[1;31m红色\033[0m [0m\n' >&2"}]})
    project.run()
    expect(dashboard("sessions/abc").locator(".log-line")).to_have_text(re.compile(r" a 红色 \[0m$"))
