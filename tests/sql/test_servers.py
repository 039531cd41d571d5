import signal
from urllib.parse import urlsplit

import pytest
from harness import wait_for


def test_postgresql_types_and_syntax(postgresql):
    query = """SELECT :n::numeric(5, 2) a, 0.12345678901234567890 b, date '2027-01-02' c, 'NaN'::float d,
        '{"k": 1}'::jsonb ? 'k' e, (ARRAY[1, 2, 3])[1:2] f, $x$:a;$x$ g, interval '1 month' h"""
    (row,) = postgresql.run(query, {"n": "1.5"})["output"]
    assert list(row.values()) == [
        1.5,
        "0.12345678901234567890",
        "2027-01-02",
        "NaN",
        True,
        [1, 2],
        ":a;",
        "1 mon",
    ]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_end_of_a_run_stops_the_query_on_the_server(postgresql, project, stop):
    sleepers = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    project.flow({"steps": [postgresql.step("SELECT pg_sleep(600)")]})
    process = project.start()
    wait_for(lambda: postgresql.ask(sleepers))
    process.send_signal(stop)
    wait_for(lambda: not postgresql.ask(sleepers))


def test_a_password_is_never_shown_or_stored_and_a_new_one_reruns_nothing(postgresql, project):
    url = project.env["DATABASE_URL"]
    password = urlsplit(url).password
    project.flow({"steps": [postgresql.step("SELECT 1")]})
    project.run()
    for wrong in (f"{password}x", f"{password}/x", f"{password}#x"):
        project.env["DATABASE_URL"] = url.replace(password, wrong)
        if wrong == f"{password}x":
            assert project.run()["counts"]["ran"] == 0
        assert password not in str(project.run(session="new", code=1)) + project.stderr
    assert password.encode() not in project.stored()


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_without_a_connection_a_write_has_not_happened(sqlite, project, closed_url, scheme):
    sqlite.address = f"{scheme}://me@{urlsplit(closed_url).netloc}/shop"
    sqlite.run("DELETE FROM t", write=True, code=1)
    assert "that the server is running" in project.stderr


def test_a_missing_library_names_the_extra(sqlite, project, closed_url):
    project.env["PYTHONPATH"] = str(project.write("hidden/psycopg.py", "raise ImportError('absent')").parent)
    sqlite.address = f"postgresql://{urlsplit(closed_url).netloc}/shop"
    sqlite.run("SELECT 1", code=1)
    assert ".[sql]" in project.stderr
