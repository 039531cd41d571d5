import json

import pytest
from mock_server import chat, failure


def flow(project, *calls, **settings):
    steps = [
        {"id": f"s{number}", "tool": {"name": name, **settings}, "with": given}
        for number, (name, given) in enumerate(calls)
    ]
    project.flow({"steps": steps})


def test_reading_shows_only_what_is_allowed(project):
    for name in ("docs/a.txt", "docs/.env", "docs/b.key", "private.txt"):
        project.write(name, "one\nword\nthree\n")
    (project.root / "docs/link.txt").symlink_to("../private.txt")
    rules = {"allow": {"read": ["docs"]}, "deny": {"read": ["**/*.key"]}}
    for call, expected in (
        (("list_files", {}), "docs/a.txt"),
        (("search_files", {"pattern": "wo.d", "path": ".", "glob": "*.txt"}), "docs/a.txt:2: word"),
        (("read_file", {"path": "docs/a.txt", "start_line": 2, "end_line": 2}), "word\n"),
    ):
        flow(project, call, **rules)
        assert project.run()["output"] == expected
    flow(project, ("read_file", {"path": "docs/link.txt"}), **rules)
    project.run(code=1)
    assert "allowed: docs" in project.stderr


@pytest.mark.parametrize("point", ["before_write", "after_write"])
def test_an_append_that_is_cut_off_lands_once(project, point):
    project.write("log", "a\n")
    flow(project, ("append_file", {"path": "log", "content": "b\n"}), allow={"write": ["."]}, approve=False)
    project.crash_at(point)
    project.run()
    assert project.lines() == ["a", "b"]


def test_a_write_outside_the_session_waits_for_approval(project):
    flow(project, ("write_file", {"path": "out/a", "content": "x"}), allow={"write": ["out"]})
    project.run(code=3)
    assert project.lines("out/a") == []
    project.cli("approve", "abc")
    project.run()
    assert project.lines("out/a") == ["x"]


def test_undo_spares_later_changes_unless_forced(project):
    project.write("a", "old\r\nline\r\n".encode("utf-16"))
    project.write("b", "b")
    calls = [
        ("edit_file", {"path": "a", "old": "old\nline", "new": "new\nline"}),
        ("delete_file", {"path": "b"}),
        ("write_file", {"path": "new/c", "content": "c"}),
    ]
    flow(project, *calls, allow={"write": ["."]}, approve=False)
    project.run()
    assert (project.root / "a").read_bytes() == "new\r\nline\r\n".encode("utf-16")
    project.write("a", "mine")
    assert project.json("undo", "abc", code=1)["kept"] == ["a"]
    assert project.lines("a") == ["mine"] and project.lines("b") == ["b"]
    assert not (project.root / "new").exists()
    project.cli("undo", "abc", "--force")
    assert (project.root / "a").read_bytes() == "old\r\nline\r\n".encode("utf-16")


def test_hosts_are_checked_on_each_redirect(project, server):
    elsewhere = server.url.replace("127.0.0.1", "localhost")
    server.reply = lambda request: failure(302, "moved", {"Location": elsewhere})
    flow(project, ("http", {"url": server.url}), allow={"hosts": ["127.0.0.1"]})
    project.run(code=1)
    assert len(server.requests) == 1 and "localhost is not allowed" in project.stderr


def test_sql_stays_in_its_file(project):
    def query(text):
        return "sql", {"database": "data/a.db", "query": text, "write": True}

    flow(
        project,
        query("create table t (a)"),
        query("vacuum into 'b.db'"),
        allow={"write": ["data"]},
        approve=False,
    )
    project.run(code=1)
    assert (project.root / "data/a.db").exists() and "VACUUM is not allowed" in project.stderr


@pytest.mark.parametrize("command", ["echo a; touch b", 'echo "$(touch b)"', "echo `touch b`"])
def test_shell_runs_only_allowed_commands(project, command):
    flow(project, ("shell", {"command": command}), allow={"commands": ["echo"]})
    project.run(code=1)
    assert "`touch b` is not allowed" in project.stderr


def test_a_resumed_agent_repeats_no_call_although_its_file_has_changed(project, server):
    calls = [("read_file", {"path": "log"}), ("append_file", {"path": "log", "content": "b\n"})]

    def reply(request):
        results = [each["content"] for each in request.json["messages"] if each["role"] == "tool"]
        if len(server.requests) == 3:
            return server.hang()
        if len(results) == len(calls):
            return chat(results[0].strip())
        name, given = calls[len(results)]
        function = {"name": name, "arguments": json.dumps(given)}
        return chat(None, "tool_calls", tool_calls=[{"id": name, "type": "function", "function": function}])

    server.reply = reply
    project.write("log", "a\n")
    agent = {
        "prompt": "Go.",
        "tools": [name for name, _ in calls],
        "allow": {"write": ["log"]},
        "approve": False,
    }
    project.flow({"steps": [{"id": "a", "agent": agent}]})
    project.crash(lambda: len(server.requests) == 3)
    assert project.run()["output"] == "a"
    assert project.lines() == ["a", "b"] and len(server.requests) == 4


def test_a_link_that_moves_after_the_approval_is_not_followed(project):
    project.write("out/a", "a")
    project.write("private", "private")
    flow(project, ("write_file", {"path": "out/a", "content": "x"}), allow={"write": ["out"]})
    project.run(code=3)
    project.cli("approve", "abc")
    (project.root / "out/a").unlink()
    (project.root / "out/a").symlink_to("../private")
    project.run(code=1)
    assert project.lines("private") == ["private"]
