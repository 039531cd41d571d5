import shutil
import socket
import subprocess

import pytest
from harness import BIN, wait_for


class Cluster:
    """A real scheduler and workers on loopback, in a folder without the project's code."""

    def __init__(self, project):
        self.project, self.folder = project, project.root.parent / "elsewhere"
        self.folder.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.processes, self.workers = [], []

    def start(self, workers=2, *options, hidden=False):
        self.scheduler = self._dask(
            "scheduler", "--port", str(self.port), "--dashboard-address", "127.0.0.1:0"
        )
        self.add_workers(workers, *options, hidden=hidden)

    def add_workers(self, count, *options, hidden=False):
        """A hidden one sees an empty folder in place of the project."""
        mask = [
            shutil.which("bwrap"),
            "--dev-bind",
            "/",
            "/",
            "--tmpfs",
            self.project.root,
            "--die-with-parent",
        ]
        for _ in range(count):
            name = f"w{len(self.processes)}"
            arguments = ("worker", self.address, "--no-nanny", "--nthreads", "1", "--name", name, *options)
            self.workers.append(self._dask(*arguments, before=mask if hidden else ()))
        for worker in self.workers[-count:]:
            wait_for(lambda worker=worker: "Registered to" in worker.log.read_text(), 90)

    def _dask(self, *arguments, before=()):
        log = self.folder / f"{len(self.processes)}.log"
        command = [*before, BIN / "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        environment = {name: self.project.env[name] for name in ("PATH", "HOME", "LANG")}
        with log.open("w") as file:
            process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=file, stderr=file)
        process.log = log
        self.processes.append(process)
        return process

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.workers.clear()


@pytest.fixture
def cluster(project):
    made = Cluster(project)
    yield made
    made.stop()
