import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from glob import glob
from uuid import uuid4

import pytest
from harness import wait_for

PASSWORD = "pa55-w0rd"
SCHEMA = "CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'one'), (2, '二')"


class Database:
    def __init__(self, project, address, connect):
        self.project, self.address, self.connect = project, address, connect

    def step(self, query, params=None, write=False, **keys):
        settings = {"database": self.address, "query": query, "params": params, "write": write}
        return {"id": "q", "sql": settings, **keys}

    def run(self, *arguments, code=0, **keys):
        self.project.flow({"steps": [self.step(*arguments, **keys)]})
        return self.project.run(code=code, session=uuid4().hex)

    def ask(self, query):
        with closing(self.connect()) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None


@pytest.fixture
def sqlite(project):
    database = Database(project, "d.db", lambda: sqlite3.connect(project.root / "d.db", isolation_level=None))
    for statement in SCHEMA.split(";"):
        database.ask(statement)
    return database


@pytest.fixture(scope="session")
def postgresql_server():
    found = sorted(glob("/usr/lib/postgresql/*/bin/initdb")) or [shutil.which("initdb")]
    if not found[-1]:
        (pytest.fail if os.environ.get("REQUIRE_POSTGRESQL") else pytest.skip)("PostgreSQL is not installed")
    programs = os.path.dirname(os.path.realpath(found[-1]))
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        with open(f"{folder}/password", "w") as file:
            file.write(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(f"{folder}/password", user)
        init = "-D data -U tester -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync"
        subprocess.run([f"{programs}/initdb", *init.split()], cwd=folder, user=user, check=True)
        probe.bind(("127.0.0.1", 0))
        address = ["-h", "127.0.0.1", "-p", str(port := probe.getsockname()[1])]
        probe.close()
        command = [f"{programs}/postgres", "-D", "data", "-F", "-k", "", *address]
        with subprocess.Popen(command, cwd=folder, user=user, stderr=subprocess.DEVNULL) as server:
            try:
                wait_for(lambda: subprocess.run([f"{programs}/pg_isready", "-q", *address]).returncode == 0)
                yield f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGINT)


@pytest.fixture
def postgresql(project, postgresql_server):
    import psycopg

    project.env["DATABASE_URL"] = url = postgresql_server
    database = Database(project, "{{ env.DATABASE_URL }}", lambda: psycopg.connect(url, autocommit=True))
    database.ask(f"DROP TABLE IF EXISTS t; {SCHEMA}")
    return database


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.getfixturevalue(request.param)
