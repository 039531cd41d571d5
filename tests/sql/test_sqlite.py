import signal
from contextlib import closing

import pytest
from harness import wait_for


def test_nothing_gets_around_read_only(sqlite, project):
    queries = ["ATTACH 'new.db' AS n", "VACUUM INTO 'new.db'", "VACUUM", "PRAGMA user_version = 3"]
    queries += ["PRAGMA query_only = OFF", "PRAGMA journal_mode = WAL", "CREATE TEMP TABLE x (a)"]
    steps = [sqlite.step(query, id=f"q{n}", on_error="continue") for n, query in enumerate(queries)]
    before = (project.root / "d.db").read_bytes()
    project.flow({"steps": steps, "outputs": {s["id"]: f"{{{{ steps.{s['id']}.error }}}}" for s in steps}})
    assert all("read-only" in error for error in project.run()["output"].values())
    assert (project.root / "d.db").read_bytes() == before
    assert not (project.root / "new.db").exists()


def test_reading_pragmas_and_table_functions_work(sqlite):
    assert len(sqlite.run("PRAGMA table_info(t)")["output"]) == 2
    query = "SELECT name FROM t WHERE id IN (SELECT value FROM json_each(:ids))"
    assert sqlite.run(query, {"ids": [1, 9]})["output"] == [{"name": "one"}]


def test_only_a_write_creates_the_file(sqlite, project):
    sqlite.address = "out/a b?#.db"
    sqlite.run("SELECT 1", code=1)
    assert "out/a b?#.db does not exist" in project.stderr
    script = """PRAGMA journal_mode = WAL; CREATE TABLE a (x);
        CREATE TRIGGER twice AFTER INSERT ON a BEGIN UPDATE a SET x = 2 * x; END;
        INSERT INTO a VALUES (:x);"""
    sqlite.run(script, {"x": 4}, write=True)
    assert (project.root / sqlite.address).exists()
    assert sqlite.run("SELECT x FROM a")["output"] == [{"x": 8}]


def test_values_that_json_cannot_hold(sqlite):
    output = sqlite.run("SELECT x'00ff' a, 9e999 b, CAST(x'ff' AS text) c, :big d", {"big": 2**70})["output"]
    assert output == [{"a": "AP8=", "b": "Infinity", "c": "/w==", "d": str(2**70)}]


@pytest.mark.parametrize(
    ("query", "params", "message"),
    [
        ("SELECT {{ 1 }}", None, "`params`"),
        ("SELECT :a", {"b": 1}, "no value for :a"),
        ("SELECT :金额（元）", [{"金额（元）": 1}], "only letters, digits and _, so rename 金额（元）"),
        ("SELECT ?, ?", [1], "the query takes 2"),
        ("SELECT 1; SELECT 2", None, "several statements"),
        ("COMMIT", None, "one transaction"),
    ],
)
def test_faults_are_found_at_load(sqlite, project, query, params, message):
    sqlite.run(query, params, code=2)
    assert message in project.stderr


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_a_reader_runs_again_only_for_a_change(sqlite, project, mode):
    sqlite.ask(f"PRAGMA journal_mode = {mode}")
    project.flow({"steps": [sqlite.step("SELECT count(*) n FROM t")]})
    project.run()
    assert project.run()["counts"]["ran"] == 0
    sqlite.ask("SELECT * FROM t")
    assert project.run()["counts"]["ran"] == 0
    with closing(sqlite.connect()) as other:
        other.execute("DELETE FROM t")
        assert project.run()["output"] == [{"n": 0}]
        assert project.run()["counts"]["ran"] == 0


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_a_later_write_of_the_session_is_no_change(sqlite, project, mode):
    sqlite.ask(f"PRAGMA journal_mode = {mode}")
    write = sqlite.step("DELETE FROM t WHERE id = ?", ["{{ item.id }}"], write=True, id="drop")
    loop = {"for_each": "{{ steps.q.output }}", "key": "{{ item.id }}", "max_concurrent": 2}
    project.flow({"steps": [sqlite.step("SELECT id FROM t"), write | loop]})
    assert project.run()["counts"]["ran"] == 3
    assert project.run()["counts"] == {"ran": 0, "reused": 3, "skipped": 0, "failed": 0}


def test_a_locked_database_is_waited_for(sqlite, project):
    with closing(sqlite.connect()) as other:
        other.execute("BEGIN EXCLUSIVE")
        sqlite.run("DELETE FROM t", write=True, timeout="1s", code=1)
    assert "timed out" in project.stderr


def test_ctrl_c_rolls_back_and_leaves_no_doubt(sqlite, project):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    project.flow({"steps": [sqlite.step(f"DELETE FROM t; {endless}", write=True, on_error="continue")]})
    process = project.start()
    wait_for((project.root / "d.db-journal").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert sqlite.ask("SELECT count(*) FROM t") == [(2,)]
    project.edit("w.yaml", endless, "")
    project.run()
    assert sqlite.ask("SELECT count(*) FROM t") == [(0,)]
