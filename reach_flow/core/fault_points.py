"""Named places where a test can have the process SIGKILL itself.

`REACH_FLOW_FAULT=POINT` dies at the first such point; `POINT:ADDRESS` only for that step or item.
"""

import os
import signal

_POINT, _, _ADDRESS = os.environ.get("REACH_FLOW_FAULT", "").partition(":")
_points_left = -1


def die_at_number(number: int) -> None:
    """Counting from now, whatever the points are called."""
    global _points_left
    _points_left = number


def fault_point(name: str, address: str = "") -> None:
    global _points_left
    _points_left -= 1
    if not _points_left or (name == _POINT and _ADDRESS in ("", address)):
        os.kill(os.getpid(), signal.SIGKILL)
