import pytest
from harness import Project
from hypothesis import settings
from mock_server import closed_url, server  # noqa: F401
from terminals import terminal  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    yield made
    for process in made.started:
        process.kill()
        process.wait()
