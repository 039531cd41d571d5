import asyncio
import os
import textwrap

import pytest
from scenarios import play

from reach_flow.core.errors import StepError
from reach_flow.system.code import CodeDigests
from reach_flow.system.python_pool import Function, PythonPool

PRELUDE = "import asyncio, ctypes, os, subprocess, sys, threading, time\n"


class Caller:
    def __init__(self, root):
        self.root = root
        self.pool = PythonPool()
        self.environment = {"PATH": os.environ["PATH"], "WHO": "你"}
        self.logs = {}

    def write(self, source, name="job.py", prelude=PRELUDE):
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(prelude + textwrap.dedent(source))

    def call(self, reference="job.py:f", *, isolated=False, max_output=10**8, **arguments):
        file = self.root / reference.partition(":")[0]
        code = CodeDigests().of_file(file, self.root)
        function = Function(reference, self.root, file.parent, self.environment, code)
        lines = self.logs.setdefault(arguments.get("n"), [])

        def log(text, stream):
            lines.extend((stream, line) for line in text.splitlines())

        return self.pool.call(function, arguments, isolated=isolated, max_output=max_output, log=log)

    async def start(self, *reference, **arguments):
        """Return once the function has printed a line."""
        task = asyncio.create_task(self.call(*reference, **arguments))
        while not self.logs[arguments.get("n")]:
            assert not task.done(), task.result()
            await asyncio.sleep(0.01)
        return task

    async def many(self, count, **options):
        calls = (self.call(n=n, **options) for n in range(count))
        return await asyncio.gather(*calls, return_exceptions=True)

    def play(self, scenario):
        return play(scenario, self.pool)

    def once(self, source, *reference, **options):
        self.write(source)
        return self.play(self.call(*reference, **options))

    def failure(self, source, *reference, **options):
        with pytest.raises(StepError) as caught:
            self.once(source, *reference, **options)
        return caught.value
