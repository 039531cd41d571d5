import csv
import json
import re
import sqlite3
from contextlib import closing

from harness import GATE, REPOSITORY, wait_for

from reach_flow.core.values import digest


def ids(project, *arguments):
    return {row["session"] for row in project.json("sessions", *arguments)}


def test_gc_drops_finished_sessions_with_their_files_and_space(project):
    project.flow("""
        steps:
          - {id: big, run: "touch {{ session.dir }}/made; seq 200000"}
          - {id: check, run: "test -s {{ steps.big.output_file }}; test {{ session.id }} != bad"}
        """)
    project.run(session="old")
    project.run(session="bad", code=1)
    project.run(session="new")
    state = project.root / "var"
    size = (state / "reach-flow.db").stat().st_size
    project.cli("gc", code=2)
    assert project.json("gc", "--older-than", "1d")["sessions"] == []
    assert project.json("gc", "--keep", "1", "--dry-run")["sessions"] == ["old"]
    assert (state / "sessions/old/made").exists()
    assert project.json("gc", "--keep", "1", "--older-than", "0s")["sessions"] == ["old"]
    assert ids(project) == {path.name for path in state.glob("sessions/*")} == {"bad", "new"}
    assert not list(state.glob("outputs/*"))
    assert (state / "reach-flow.db").stat().st_size < size - 1_000_000


def test_keep_spares_the_last_success_and_tick_and_never_repeats_a_dropped_one(project):
    project.flow("""
        schedule: {cron: "@daily", timezone: UTC, keep: 1h}
        steps: [{id: work, run: "echo ran >> log; test ! -e broken"}]
        """)
    for day in (1, 2, 3, 4):
        if day == 3:
            project.write("broken", "")
        project.run("--at", f"2024-01-0{day}T12:00", code=int(day > 2))
    assert ids(project) == {"abc@2024-01-02T00:00", "abc@2024-01-04T00:00"}
    assert project.json("gc", "--keep", "0")["sessions"] == []
    project.run("--at", "2024-01-03T12:00")
    assert len(project.lines()) == 4


def test_gc_spares_what_was_spent_today(project, server):
    project.flow("steps: [{id: ask, llm: hi, cache: 1d}]")
    project.run(session="paid")
    project.run(session="cached")
    assert project.json("gc", "--keep", "0")["sessions"] == ["cached"]
    project.run(session="again")
    assert len(server.requests) == 1
    assert project.json("gc", "--cache-older-than", "0s")["cache_entries"] == 1
    project.run(session="last")
    assert len(server.requests) == 2


def test_a_backup_made_during_a_run_can_be_resumed(project):
    project.flow({"steps": [{"id": "a", "run": "echo a >> log"}, {"id": "b", "run": GATE}]})
    process = project.start()
    wait_for(lambda: "gate" in project.lines())
    project.cli("backup", "copy/reach-flow.db")
    project.cli("backup", "copy/reach-flow.db", code=2)
    assert project.json("gc", "--keep", "0")["sessions"] == []
    project.write("go", "")
    assert process.wait() == 0
    assert (project.root / "copy/reach-flow.db").stat().st_mode & 0o077 == 0
    project.run("--state", "copy")
    assert project.lines() == ["a", "gate", "gate"]


def test_export_and_the_documented_views(project, server):
    project.env["WORD"] = "a-made-up-secret"
    project.flow("""
        secrets: [WORD]
        inputs: {word: x}
        steps:
          - {id: ask, llm: hi}
          - {id: check, approval: sure}
          - {id: rows, set: [{said: "{{ secrets.WORD }}"}, {said: "=1+1"}]}
        """)
    project.run("-i", "word=a-made-up-secret", code=3)
    project.cli("approve", "abc", "--by", "ops", "-m", "fine")
    project.run()
    results = project.cli("export").stdout
    assert json.loads(results)["output"][1] == {"said": "=1+1"}
    rows = project.cli("export", "abc", "rows", "--format", "csv").stdout
    assert rows.splitlines()[2] == "'=1+1"
    audit = project.cli("export", "--audit", "--format", "csv").stdout
    trail = list(csv.DictReader(audit.splitlines()))
    assert [row["action"] for row in trail] == ["run", "approve", "run"]
    assert (trail[1]["by"], trail[1]["step"], trail[1]["comment"]) == ("ops", "check", "fine")
    assert "made-up" not in results + rows + audit
    page = (REPOSITORY / "docs/upkeep.md").read_text()
    with closing(sqlite3.connect(project.root / "var/reach-flow.db")) as database:
        for query in re.search(r"```sql\n(.*?)```", page, re.S)[1].splitlines():
            assert database.execute(query).fetchall(), query
        for view, columns in re.findall(r"\| `(v_\w+)` \| (.*) \|", page):
            assert ", ".join(row[1] for row in database.execute(f"PRAGMA table_info({view})")) == columns


def test_gc_leaves_a_generated_workflow_to_the_fork_that_runs_it(project, server):
    project.cli("ask", "hi", "-s", "talk")
    project.cli("fork", "talk", "copy")
    with closing(sqlite3.connect(project.root / "var/reach-flow.db")) as database, database:
        database.execute("UPDATE model_calls SET at = 0")
    undo = project.write(f"var/undo/{digest(b'talk')}/record", "")
    assert project.json("gc", "--keep", "1")["sessions"] == ["talk"]
    assert not undo.exists()
    project.cli("resume", "copy")


def test_gc_refuses_an_age_without_a_unit(project):
    for option in ("--older-than", "--cache-older-than"):
        assert "needs a unit" in project.cli("gc", option, "90", code=2).stderr
