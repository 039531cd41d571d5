import json

import httpx
from harness import GATE, wait_for
from mock_server import chat

LOOP = """
    inputs: {count: 30}
    secrets: [WORD]
    steps:
      - id: each
        for_each: "{{ range(inputs.count) | list }}"
        set: "{{ item }}"
        fail_if: output in (7, 21)
        on_error: continue
      - id: say  # hunter22
        run: echo {{ secrets.WORD }} >&2; echo {{ secrets.WORD }}; seq 30000
      - id: last
        set: done
"""


def test_a_session_is_started_once_and_read_in_pages_with_secrets_masked(project, serve):
    project.flow(LOOP)
    project.env["WORD"] = "hunter22"
    api = serve()
    assert api.start()["status"] == "queued"
    events = api.get("/api/sessions/abc/events").text.split("\n\n")
    assert json.loads(events[-3].removeprefix("data: "))["status"] == "succeeded"
    assert api.start(code=200, count=1)["inputs"] == {}
    assert api.read("sessions/abc/output") == "done"
    counts = {step["step"]: step["counts"] for step in api.read("sessions/abc")["steps"]}
    assert counts["each[]"] == {"succeeded": 28, "failed": 2}
    pages = [api.read("sessions/abc/parts", step="each", offset=offset, limit=3) for offset in (0, 3)]
    assert [part["step"] for page in pages for part in page["parts"]] == [
        f"each[{key}]" for key in (7, 21, 0, 1, 2, 3)
    ]
    assert pages[0]["total"] == 30 and pages[1]["parts"][0]["output"] == 1
    assert api.read("sessions/abc/step", step="each")["output"][6:9] == [6, None, 8]
    say = api.read("sessions/abc/step", step="say")
    assert say["output_cut"] and say["output"].startswith('"***')
    (line,) = [each for each in api.read("sessions/abc/logs", step="say") if each["stream"] == "stderr"]
    assert line["text"].strip() == "***"
    assert line not in api.read("sessions/abc/logs", after=line["number"])
    each, say, _ = api.read("sessions/abc/graph")["nodes"]
    assert (each["kind"], each["loop"], say["needs"]) == ("set", "for_each", ["each"])
    assert (
        say["yaml"] == "id: say  # ***\nrun: echo {{ secrets.WORD }} >&2; echo {{ secrets.WORD }}; seq 30000"
    )
    api.start("Second", count=2000)
    assert [row["session"] for row in api.read("sessions", before="Second")] == ["abc"]
    assert [row["session"] for row in api.read("sessions", q="sec")] == ["Second"]
    api.settled("Second")
    assert api.read("sessions/Second/step", step="each")["output"].startswith("[0,1,2")
    assert api.get("/api/sessions/nope").status_code == 404


def test_the_inbox_has_what_waits_and_a_decision_lets_it_go_on(project, serve):
    project.flow("""
        steps:
          - id: check
            approval: {message: 付款?, inputs: {file: {type: path}}}
          - id: pay
            once: true
            run: echo {{ steps.check.output.inputs.file }} >> log; kill -9 $$
    """)
    api = serve()
    api.start()
    assert api.settled()["status"] == "waiting"
    (entry,) = api.read("inbox")
    assert (entry["action"], entry["message"], entry["inputs"]["required"]) == ("approve", "付款?", ["file"])
    api.tell("sessions/abc/approve", 400, inputs={"file": "../outside"})
    api.tell("sessions/abc/approve", 200, inputs={"file": "in/a.txt"}, by="lead")
    assert api.settled()["status"] == "waiting"
    assert [(each["step"], each["action"]) for each in api.read("inbox")] == [("pay", "resolve")]
    api.tell("sessions/abc/resolve", 200, step="pay", output="paid", **{"as": "done"})
    assert api.settled()["status"] == "succeeded"
    assert (api.read("inbox"), project.lines(), api.read("sessions/abc/output")) == ([], ["in/a.txt"], "paid")


def test_it_is_closed_by_default(project, serve):
    project.flow("{inputs: {file: {type: path}}, steps: [{id: a, set: '{{ inputs.file }}'}]}")
    outside = project.write("../outside.yaml", "steps: [{id: a, set: 1}]")
    (project.root / "link.yaml").symlink_to(outside)
    api = serve()
    with httpx.Client(base_url=api.url, trust_env=False) as browser:
        for path in ("/", "/?token=wrong", "/api/sessions", "/api/openapi.json"):
            assert browser.get(path).status_code == 401
        cookie = browser.get(api.link).headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=strict" in cookie
        assert (
            "default-src 'none'"
            in browser.get("/api/sessions").raise_for_status().headers["content-security-policy"]
        )
        for headers in ({"host": "other.test"}, {"origin": "http://127.0.0.1:1"}, {"origin": "null"}):
            assert browser.get("/api/sessions", headers=headers).status_code == 403
    (project.root / "workflows").mkdir(exist_ok=True)
    (project.root / "workflows/link.yaml").symlink_to(outside)
    assert api.read("workflows") == []
    for name in ("../outside.yaml", str(outside), "link.yaml"):
        api.start(workflow=name, code=404)
    for file in ("../outside.yaml", str(outside), "link.yaml", "\0", ".env", "var"):
        api.start(file=file, code=400)
    api.start(file="x" * 1_000_000, code=413)
    assert api.read("sessions") == []
    assert api.start(file="in/../a.txt")["inputs"] == {"file": "a.txt"}
    project.cli("serve", "--port", "0", code=4)


def test_twenty_jobs_each_finish_once_though_the_server_is_killed(project, serve):
    script = "echo {{ inputs.n }} >> log; until [ -e go ]; do sleep 0.05; done"
    project.flow({"inputs": {"n": 0}, "steps": [{"id": "a", "run": script}]})
    api = serve("--max-runs", "2")
    for number in range(20):
        api.start(f"s{number}", n=number)
    wait_for(lambda: len(project.lines()) == 2)
    api.process.kill()
    api.process.wait()
    api = serve("--max-runs", "3")
    wait_for(lambda: len(project.lines()) == 3)
    assert [len(api.read("sessions", status=status)) for status in ("running", "queued")] == [3, 17]
    project.write("go", "")
    wait_for(lambda: len(project.lines()) >= 8, 120)
    api.process.kill()
    api.process.wait()
    api = serve()
    assert {api.settled(f"s{number}")["status"] for number in range(20)} == {"succeeded"}
    assert sorted(map(int, project.lines())) == list(range(20))


def test_queued_and_running_sessions_are_cancelled_and_resumed(project, serve):
    project.flow({"steps": [{"id": "a", "run": GATE}]})
    api = serve("--max-runs", "1")
    for session in ("first", "second"):
        api.start(session)
    wait_for(project.lines)
    api.tell("sessions/first/resume", 409)
    for session in ("second", "first"):
        assert api.tell(f"sessions/{session}/cancel", 200)["status"] == "cancelled"
    project.write("go", "")
    api.tell("sessions/second/resume", 202)
    assert api.settled("second")["status"] == "succeeded" and len(project.lines()) == 2
    project.flow("steps: 3")
    api.tell("sessions/first/resume", 202)
    assert "steps" in api.settled("first")["error"]


def test_tools_get_only_what_the_server_was_granted_and_ask_keeps_a_conversation(project, serve, server):
    project.write("notes/a.txt", "open")
    project.write("b.txt", "closed")
    api = serve("--allow-read", "notes")
    assert "read_file" in [tool["name"] for tool in api.read("tools")]
    for session, path in (("in", "notes/a.txt"), ("out", "b.txt")):
        api.tell("tools/read_file", 202, session=session, arguments={"path": path})
    assert [api.settled(session)["status"] for session in ("in", "out")] == ["succeeded", "failed"]
    server.script(chat("One."), chat("Two."))
    for task in ("First?", "Second?"):
        api.tell("ask", 202, session="abc", task=task)
        api.settled()
    pairs = [(each["question"], each["answer"]) for each in api.read("ask/abc")["questions"]]
    assert pairs == [("First?", "One."), ("Second?", "Two.")]
    assert api.read("sessions/abc/parts", step="q2")["parts"][0]["output"]["content"] == "Two."
    assert api.read("usage", by="day", since="30d") == project.json("usage", "--by", "day")
    assert api.read("sessions/abc/step", step="q1")["usage"]["tokens"] == 42


def test_it_does_the_job_of_cron_when_asked(project, serve):
    project.write("workflows/yearly.yaml", "{schedule: '@yearly', steps: [{id: a, run: echo tick >> log}]}")
    api = serve("--schedules")
    wait_for(lambda: api.read("sessions", status="succeeded"))
    assert project.lines() == ["tick"] and api.read("schedules")[0]["name"] == "yearly"


def test_a_second_decision_does_not_replace_the_first(project, serve):
    project.flow("steps: [{id: check, approval: Pay?}]")
    api = serve()
    api.start()
    assert api.settled()["status"] == "waiting"
    project.cli("reject", "abc")
    api.tell("sessions/abc/approve", 409)
    assert project.run(code=1)["status"] == "failed"


def test_a_cancelled_session_takes_no_decision(project, serve):
    project.flow("steps: [{id: check, approval: Pay?}]")
    api = serve()
    api.start()
    assert api.settled()["status"] == "waiting"
    api.tell("sessions/abc/cancel", 200)
    api.tell("sessions/abc/approve", 409)


def test_a_body_sent_as_curl_does_by_default_is_told_what_it_lacks(serve):
    headers = {"content-type": "application/x-www-form-urlencoded"}
    answer = serve().post("/api/sessions", content='{"workflow": "w.yaml"}', headers=headers)
    assert answer.status_code == 422 and "Content-Type: application/json" in answer.json()["fix"]
