"""The database under strain."""

import resource
import sqlite3
import subprocess
from contextlib import closing

import pytest
from harness import BIN

from reach_flow.store import schema
from reach_flow.store.database import Database

ONE_STEP = "steps: [{id: a, run: echo a >> log}]"


def test_many_first_runs_share_a_new_database(project):
    project.flow("steps: [{id: a, for_each: '{{ range(40) }}', set: '{{ item }}'}]")
    processes = [project.start(session=f"s{number}") for number in range(8)]
    assert [process.wait(60) for process in processes] == [0] * 8
    assert [row["status"] for row in project.json("sessions")] == ["succeeded"] * 8


def test_only_its_owner_can_read_the_state(project):
    project.flow(ONE_STEP)
    project.run()
    assert (project.root / "var/reach-flow.db").stat().st_mode & 0o077 == 0


def test_a_full_disk_is_a_clear_error_and_loses_nothing_committed(project):
    project.flow("""
        steps:
          - {id: a, for_each: "{{ range(40) }}", run: "echo {{ item }} >> log; printf '%50000s' {{ item }}"}
    """)
    full = subprocess.run(
        [BIN / "reach-flow", "run", "w.yaml", "-s", "abc"],
        cwd=project.root,
        env=project.env,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000)),
    )
    assert full.returncode == 1 and "disk is not full" in full.stderr and "Traceback" not in full.stderr
    assert project.run()["counts"]["reused"] > 0
    assert len(project.lines()) == 41


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_database_is_a_clear_error_and_left_alone(project, start):
    project.flow(ONE_STEP)
    project.run()
    path = project.root / "var/reach-flow.db"
    damaged = path.read_bytes()[:start].ljust(path.stat().st_size, b"x")
    path.write_bytes(damaged)
    assert "damaged" in project.run(code=1)["error"]
    assert "damaged" in project.cli("sessions", code=1).stderr
    assert path.read_bytes() == damaged and project.lines() == ["a"]


def test_a_newer_database_is_refused_untouched(project):
    project.flow(ONE_STEP)
    project.run()
    path = project.root / "var/reach-flow.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    assert "newer reach-flow" in project.run(code=1)["error"]
    assert path.read_bytes() == before


def test_migrations_apply_together_or_not_at_all(project, monkeypatch):
    project.flow(ONE_STEP)
    project.run()
    path, version = project.root / "var/reach-flow.db", schema.current_version()
    add_column = lambda database: database["sessions"].add_column("added", str)  # noqa: E731
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, add_column, lambda database: 1 / 0])
    with pytest.raises(ZeroDivisionError):
        Database(path)
    schema.MIGRATIONS.pop()
    with Database(path) as database:
        assert database.row("SELECT id, added FROM sessions") == ("abc", None)
        assert database.row("PRAGMA user_version") == (version + 1,)


def test_a_checkpoint_that_is_saved_again_keeps_nothing_of_its_failure(project):
    project.flow("steps: [{id: a, set: 1, fail_if: output == 1}]")
    project.run(code=1)
    with closing(sqlite3.connect(project.root / "var/reach-flow.db")) as connection:
        rare = "SELECT shelved, void, by_hand, files, note, reason, error, worker FROM checkpoints"
        with connection:
            connection.execute("UPDATE checkpoints SET shelved = 'retired', worker = 'w', reason = 'r'")
        project.edit("w.yaml", "set: 1", "set: 2")
        project.run()
        assert connection.execute(f"{rare} WHERE address = 'a'").fetchall() == [(None,) * 8]
