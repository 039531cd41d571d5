"""A model's regular expression, run in a process of its own: `re` cannot be interrupted in a thread."""

import asyncio
import json
import signal
import sys
from contextlib import suppress

from reach_flow.core.errors import StepError

_CPU_SECONDS = 5
_SHOWN_CHARACTERS = 300
# It sets its own limit, which so holds even if the engine is killed.
_SCRIPT = """
import json, re, signal, sys
pattern, flags, texts, most, width, seconds = json.loads(sys.stdin.buffer.read())
signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
try:
    search = re.compile(pattern, flags).search
except (re.error, ValueError, OverflowError, RecursionError) as error:
    sys.exit(f"`pattern` is not a regular expression: {error}")
found = []
for name, text in texts.items():
    for number, line in enumerate(text.removesuffix("\\n").split("\\n") if text else (), 1):
        if len(found) < most and (match := search(line)):
            start = max(0, match.start() - width // 3) if len(line) > width else 0
            found.append(f"{name}:{number}: {line[start : start + width]}")
print(json.dumps(found))
"""


async def matching_lines(pattern: str, flags: int, texts: dict[str, str], most: int) -> list[str]:
    """Each as `NAME:LINE: TEXT`."""
    request = json.dumps([pattern, flags, texts, most, _SHOWN_CHARACTERS, _CPU_SECONDS]).encode()
    pipe = asyncio.subprocess.PIPE
    command = (sys.executable, "-I", "-S", "-Wignore", "-c", _SCRIPT)
    # In its own session, or Ctrl-C would become the call's stored result.
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    )
    try:
        output, complaint = await process.communicate(request)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode == -signal.SIGVTALRM:
        fix = "simplify `pattern`: avoid nested repeats such as (a+)+, and a leading .*"
        raise StepError(f"the search was stopped after {_CPU_SECONDS}s; {fix}", permanent=True)
    if process.returncode:
        reason = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise StepError(reason or "the search was killed")
    found: list[str] = json.loads(output)
    return found
