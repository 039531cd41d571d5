"""Named places where a test can have the process SIGKILL itself.

`REACH_FLOW_FAULT=POINT` dies at the first such point; `POINT:ADDRESS` only for that step or item.
"""

import os
import signal

_POINT, _, _ADDRESS = os.environ.get("REACH_FLOW_FAULT", "").partition(":")


def fault_point(name: str, address: str = "") -> None:
    if name == _POINT and _ADDRESS in ("", address):
        os.kill(os.getpid(), signal.SIGKILL)
