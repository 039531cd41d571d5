import asyncio

import pytest

from reach_flow.core.limits import OUTPUT_BYTES
from reach_flow.steps.read import Read
from reach_flow.steps.write import Write


class Folder:
    """Runs `read` and `write` in a scratch folder, as the little of a step's context that they use."""

    address = "step"
    remembered = None
    max_output = OUTPUT_BYTES
    sleep = staticmethod(asyncio.sleep)

    def __init__(self, root):
        self.root = root
        self.notices = []
        self.notice = self.notices.append

    async def remember(self, note):
        """Every call here is a first attempt, so no note is ever asked for."""

    def put(self, name, content):
        (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def get(self, name):
        return (self.root / name).read_bytes()

    def names(self):
        return sorted(path.name for path in self.root.iterdir())

    def read(self, path, content=None, **settings):
        if content is not None:
            self.put(path, content)
        return asyncio.run(Read(path=path, **settings).run(self)).output

    def write(self, path, data, **settings):
        return asyncio.run(Write(path=path, data=data, **settings).run(self)).output


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
