import os
import pty
import select
import subprocess

import pytest
from harness import BIN, wait_for


class Terminal:
    """A run of `w.yaml` whose stdin and stderr are a terminal."""

    def __init__(self, project, *arguments):
        self.master, slave = pty.openpty()
        self.process = subprocess.Popen(
            [BIN / "reach-flow", "run", "w.yaml", "-s", "abc", *arguments],
            cwd=project.root,
            env=project.env,
            stdin=slave,
            stdout=subprocess.DEVNULL,
            stderr=slave,
        )
        self.slave, self.shown, self.seen = slave, b"", 0
        project.started.append(self.process)

    def _read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.shown += os.read(self.master, 65536)
        return self.shown

    def answer(self, question, text):
        wait_for(lambda: question.encode() in self._read()[self.seen :] or self.process.poll() is not None)
        assert question.encode() in self.shown[self.seen :], self.shown.decode()
        self.seen = len(self.shown)
        os.write(self.master, text.encode())

    def end(self):
        wait_for(lambda: self._read() is not None and self.process.poll() is not None)
        return self.process.returncode


@pytest.fixture
def terminal(project):
    made = []
    yield lambda *arguments: made.append(Terminal(project, *arguments)) or made[-1]
    for each in made:
        os.close(each.master)
        os.close(each.slave)
