"""Starts a process for each queued job, a bounded number at once, and is each such process's frame."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from reach_flow.control.catalog import list_workflows
from reach_flow.control.requests import Place, RunResult
from reach_flow.core.errors import ReachFlowError, SessionBusy
from reach_flow.store import jobs
from reach_flow.store.database import Database
from reach_flow.store.jobs import Job
from reach_flow.store.schedules import all_schedules
from reach_flow.store.sessions import Hold, find_session, saving, true_status
from reach_flow.system.locks import FileLock
from reach_flow.workflow.project import Project

_POLL_SECONDS = 0.03
_MOST_STARTS = 3
_MOST_SEEN = 500
# -P keeps the project's own modules from standing in for ours.
_COMMAND = (sys.executable, "-P", "-c", "from reach_flow.cli.main import main; main()")


class Dispatcher:
    """A job's process inherits a lock from its first instant, by which a later server knows that it lives."""

    def __init__(self, project: Project, most: int, schedules: bool, warn: Callable[[str], None]) -> None:
        self._project, self._most, self._schedules, self._warn = project, most, schedules, warn
        self._folder = project.state / "jobs"
        self._children: list[subprocess.Popen[bytes]] = []
        self._ticking: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_going, daemon=True)

    def __enter__(self) -> None:
        with Database(self._project.database) as database, database.explaining():
            self._folder.mkdir(0o700, exist_ok=True)
            self._lock = FileLock(self._project.state / "serve.lock")
        if not self._lock.try_take():
            self._lock.close()
            raise SessionBusy(f"another server uses {self._project.state}", fix="stop it, or use --state DIR")
        self._thread.start()

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join()
        self._lock.close()

    def _keep_going(self) -> None:
        minute = 0
        with Database(self._project.database) as database:
            while not self._stopping.wait(_POLL_SECONDS):
                try:
                    self._children = [child for child in self._children if child.poll() is None]
                    self._start_jobs(database)
                    if self._schedules and minute != (minute := int(time.time() // 60)):
                        self._call_schedules(database)
                except Exception as error:
                    # A full disk or a lack of processes may pass, and nothing else would start the queue.
                    self._warn(f"cannot start runs for now: {error}")
                    self._stopping.wait(5)

    def _start_jobs(self, database: Database) -> None:
        live = self._live_jobs()
        queue = jobs.oldest_jobs(database, _MOST_SEEN + self._most) if len(live) < self._most else []
        taken = {job.session for job in queue if job.number in live}
        for job in queue:
            if len(live) >= self._most:
                return
            if job.session in taken or true_status(database, job.session_id, job.status) == "running":
                continue
            taken.add(job.session)
            if job.starts >= _MOST_STARTS:
                _give_up(database, job, f"its run was cut off {job.starts} times; resume it to try again")
            else:
                database.commit([jobs.starting(job)])
                self._start(job)
                live.add(job.number)

    def _live_jobs(self) -> set[int]:
        live = set()
        for path in self._folder.glob("[0-9]*"):
            with closing(FileLock(path)) as lock:
                if lock.try_take():
                    path.unlink()
                else:
                    live.add(int(path.name))
        return live

    def _start(self, job: Job) -> None:
        descriptor = os.open(self._folder / str(job.number), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._spawn(["run-job", str(job.number), str(descriptor)], [descriptor])
        finally:
            os.close(descriptor)

    def _call_schedules(self, database: Database) -> None:
        """As cron would. A call that finds nothing due does nothing."""
        root = self._project.root
        listed = list_workflows(Place(root, self._project.state))
        declared = {row["path"] for row in listed if row.get("schedule")}
        states = [state for state in all_schedules(database) if (root / state.path).is_file()]
        calls: list[tuple[str, ...]] = [
            (
                f"--session={state.name}",
                *[f"--schedule={state.cron}"] * (state.path not in declared),
                state.path,
            )
            for state in states
        ]
        calls += [(path,) for path in sorted(declared - {state.path for state in states})]
        for call in calls:
            if call not in self._ticking or self._ticking[call].poll() is not None:
                self._ticking[call] = self._spawn(["run", *call[:-1], str(root / call[-1])], [])

    def _spawn(self, words: Sequence[str], descriptors: Sequence[int]) -> subprocess.Popen[bytes]:
        project = self._project
        with open(project.state / "serve.log", "ab") as log:
            child = subprocess.Popen(
                [*_COMMAND, *words, "--quiet", "-C", project.root, "--state", project.state],
                cwd=project.root,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                pass_fds=descriptors,
                start_new_session=True,
            )
        self._children.append(child)
        return child


def session_of_job(project: Project, number: int) -> str | None:
    """None if there is nothing left for the job to do."""
    with Database(project.database) as database:
        job = jobs.find_job(database, number)
        if job and job.status in ("succeeded", "cancelled"):
            database.commit([jobs.ending(job)])
            return None
        return job.session_id if job else None


def finish_job(project: Project, number: int, result: RunResult) -> None:
    with Database(project.database) as database:
        if (job := jobs.find_job(database, number)) is None or result.status == "interrupted":
            return
        session = find_session(database, job.session_id)
        if result.status == "running":
            database.commit([jobs.putting_back(job)])
        elif (
            result.status == "failed"
            and session
            and (session.status, session.error) != ("failed", result.error)
        ):
            _give_up(database, job, result.error)
        else:
            database.commit([jobs.ending(job)])


def _give_up(database: Database, job: Job, error: str | None) -> None:
    """For a run that could not record an outcome itself."""
    with suppress(ReachFlowError), Hold(database, job.session_id):
        session, statements = find_session(database, job.session_id), [jobs.ending(job)]
        if session and session.status not in ("succeeded", "cancelled"):
            session.status, session.error = "failed", error
            statements.append(saving(session))
        database.commit(statements)
