"""Approvals, effects, locks and the cache, on an agent's tool calls."""

import sqlite3
from contextlib import closing

import pytest
from mock_server import Server

CHANGES = {
    "delete_file": {"path": "out/a.db"},
    "shell": {"command": "rm out/a.db"},
    "sql": {"database": "out/a.db", "query": "INSERT INTO t VALUES (1)", "write": True},
}


def flow(project, names, tools=None, **settings):
    step = {"id": "a", "agent": {"prompt": "Go.", "tools": names, **settings}}
    project.flow({"tools": tools or {}, "steps": [step]})


def entry(script, **keys):
    return {"t": {"parameters": {"x": {"type": "string"}}, "run": script, **keys}}


@pytest.mark.parametrize("decision", ["approve", "reject"])
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_waits_for_a_decision(project, model, name, decision):
    file = project.write("out/a.db", b"")
    with closing(sqlite3.connect(file)) as database:
        database.execute("CREATE TABLE t (x)")
    before = file.read_bytes()
    model.says((name, CHANGES[name]), "done")
    flow(project, [name], allow={"write": ["out"]})
    project.run(code=3)
    assert file.read_bytes() == before
    project.cli(decision, "abc")
    project.run()
    if "sandbox" in model.results[0]:
        pytest.skip("this machine has no sandbox")
    assert (file.exists() and file.read_bytes() == before) == (decision == "reject")


def test_a_post_that_a_crash_cut_off_is_not_sent_again(project, model):
    with closing(Server()) as shop:
        shop.reply = shop.hang
        model.says(("http", {"url": shop.url, "json": {"order": 1}}), "done")
        flow(project, ["http"], allow={"hosts": ["127.0.0.1"]})
        project.crash(lambda: shop.requests)
        (waiting,) = project.run(code=3)["waiting"]
        project.cli("resolve", "abc", waiting["step"], "--done", "--output", '"ordered"')
        project.run()
        assert len(shop.requests) == 1 and model.results == ["ordered"]


def test_a_once_call_that_a_crash_cut_off_waits(project, model):
    model.says(("t", {"x": "1"}), "done")
    flow(project, ["t"], entry("echo {{ x }} >> log", once=True))
    project.crash_at("before_checkpoint:a.t[1]")
    project.run(code=3)
    assert project.lines() == ["1"]
    project.cli("resolve", "abc", "a.t[1]", "--retry")
    project.run()
    assert project.lines() == ["1", "1"]


def test_calls_with_a_lock_take_turns(project, model):
    model.says([("t", {"x": x}) for x in "123"], "done")
    flow(project, ["t"], entry("echo in >> log; sleep 0.1; echo out >> log", lock="one"))
    project.run()
    assert project.lines() == ["in", "out"] * 3


def test_a_cached_call_serves_other_sessions(project, model):
    flow(project, ["t"], entry("echo {{ x }} >> log; echo got {{ x }}", cache="1h"))
    for session, x in (("s1", "a"), ("s2", "a"), ("s3", "b")):
        model.says(("t", {"x": x}), "done")
        project.run(session=session)
        assert model.results == [f"got {x}"]
    assert project.lines() == ["a", "b"]
