"""The work inside steps, which is the same for every engine."""

import os
import signal
import time
from collections.abc import Callable

AT_ONCE = 50
_KILLED_AT = int(os.environ.get("KILLED_AT", -1))
_RESUMED_AT = int(os.environ.get("RESUMED_AT", 0))


def add_one(x: int) -> int:
    if x == _KILLED_AT:
        os.kill(os.getpid(), signal.SIGKILL)
    assert x >= _RESUMED_AT, "a finished step ran again"
    return x + 1


def add_one_in_shell(x: int) -> int:
    # Imported here so that a job pays only for what it uses.
    import subprocess

    return int(subprocess.check_output(["sh", "-c", f"echo $(({x} + 1))"]))


def ten_kilobytes() -> str:
    return os.urandom(5000).hex()


def square(x: int) -> int:
    return x * x


def nap(x: int) -> int:
    time.sleep(0.05)
    return 1


def total(numbers: list[int]) -> int:
    return sum(numbers)


def item_body(job: str) -> Callable[[int], int]:
    """For a peer's fan-out."""
    if job != "model":
        return {"squares": square, "naps": nap}[job]
    from openai import OpenAI

    client = OpenAI(base_url=os.environ["MODEL_URL"], api_key="none")

    def ask(x: int) -> int:
        messages = [{"role": "user", "content": f"row {x}"}]
        return int(client.chat.completions.create(model="mock", messages=messages).choices[0].message.content)

    return ask
