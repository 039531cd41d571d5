"""A loop's memory does not grow with the data that its finished items handled."""

import subprocess
import sys

import pytest

# From a small process of its own, since a child's peak starts at that of its parent.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
READ_THEN_FAIL = [{"id": "c", "read": "big.txt"}, {"id": "d", "set": "{{ steps.c.output | fromjson }}"}]


@pytest.mark.parametrize(
    "body",
    [
        {"run": "cat big.txt"},
        {"run": "cat big.txt; false"},
        {"run": "cat big.txt; false", "retry": {"max_attempts": 2, "delay": 0}},
        {"steps": READ_THEN_FAIL},
    ],
)
def test_ten_times_the_items_take_about_the_same_memory(project, body):
    project.write("big.txt", "x" * 4_000_000)

    def peak(items):
        loop = {"id": "a", "for_each": list(range(items)), "on_error": "continue", **body}
        project.flow({"steps": [loop, {"id": "b", "set": 1}]})
        command = [sys.executable, "-c", PEAK, "reach-flow", "run", "w.yaml", "--new"]
        return int(subprocess.check_output(command, cwd=project.root, env=project.env))

    assert peak(20) < 1.5 * peak(2)
