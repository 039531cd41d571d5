import csv
import json
import re
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from harness import BIN, GATE, REPOSITORY, wait_for
from msgspec import structs

from reach_flow import api
from reach_flow.core.values import digest
from reach_flow.store import clearing
from reach_flow.store.database import Database
from reach_flow.store.sessions import Hold, find_session, saving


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


def database_of(project):
    return Database(project.root / "var/reach-flow.db")


def add_copies(project, session_id, count):
    with database_of(project) as database:
        session = find_session(database, session_id)
        database.commit([saving(structs.replace(session, number=0, id=f"copy{n}")) for n in range(count)])


@pytest.mark.parametrize("step", [{"set": 1}, {"run": "touch {{ session.dir }}/made"}])
def test_gc_spares_a_finished_session_while_it_is_held_and_not_once_its_holder_is_dead(project, step):
    project.flow({"steps": [{"id": "a", **step}]})
    project.run()
    with database_of(project) as database, Hold(database, "abc"):
        assert project.json("gc", "--keep", "0", "--dry-run")["sessions"] == []
        assert project.json("gc", "--keep", "0")["sessions"] == []
        (hold,) = project.root.glob("var/holds/*")
    assert (project.root / "var/sessions/abc/made").exists() == ("run" in step)
    hold.touch()
    assert project.json("gc", "--keep", "0")["sessions"] == ["abc"]
    assert not hold.exists()


def test_a_session_that_is_taken_up_after_gc_chose_it_stays(project):
    project.flow("steps: [{id: a, set: 1}]")
    for name in ("held", "ran", "idle"):
        project.run(session=name)
    with database_of(project) as database:
        chosen = clearing.old_sessions(database, time.time(), 0, None)
        project.run(session="ran")
        with Hold(database, "held"):
            assert clearing.drop_unused(database, chosen, (), dry=False) == ["idle"]
    assert ids(project) == {"held", "ran"}


def test_a_killed_gc_is_finished_by_the_next_with_few_open_files(project):
    project.flow("steps: [{id: a, set: 1}]")
    project.run()
    add_copies(project, "abc", 1500)
    for n in range(300):
        project.write(f"var/sessions/copy{n}/made", "")
    project.cli("gc", "--keep", "0", code=-9, env={"REACH_FLOW_FAULT": "inside_commit"})
    assert len(ids(project, "--all")) == 1501
    assert project.json("output", "abc") == 1
    limited = ["sh", "-c", 'ulimit -n 256; exec "$0" gc --keep 0', BIN / "reach-flow"]
    subprocess.run(limited, cwd=project.root, env=project.env, check=True, timeout=120)
    assert ids(project) == set()
    assert not [*project.root.glob("var/sessions/*"), *project.root.glob("var/holds/*")]


@pytest.mark.parametrize(("is_export", "status"), [(True, "running"), (False, "succeeded")])
def test_a_run_that_ends_during_a_listing_is_not_called_interrupted(project, is_export, status):
    project.flow("steps: [{id: a, set: 1}]")
    project.run(session="first")
    project.flow({"steps": [{"id": "a", "run": GATE}]})
    process = project.start()
    wait_for(lambda: "gate" in project.lines())
    add_copies(project, "first", 1)
    place = api.Place(project.root)
    rows = api.export_results(place.project(), api.Selection()) if is_export else api.list_sessions(place)
    next(rows)
    project.write("go", "")
    assert process.wait() == 0
    assert {row["session"]: row["status"] for row in rows}["abc"] == status
