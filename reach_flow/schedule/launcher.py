"""The script that cron or systemd starts for a schedule. It brings what their bare environment lacks."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from reach_flow.core.values import digest
from reach_flow.system.replacing import replace_content

CARRIED = ("PATH", "LANG", "LC_ALL", "TZ", "XDG_CONFIG_HOME", "PYTHONPATH")
_LOG_BYTES = 1_000_000
_PROGRAM = (sys.executable, "-P", "-c", "from reach_flow.cli.main import main; main()")


class Launcher:
    def __init__(self, state: Path, name: str) -> None:
        self.key = digest(os.fsencode(state / name))[:12]
        self._stem = f"{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[:40]}-{self.key}"
        self.script = state / "cron" / f"{self._stem}.sh"
        self.log = self.script.with_suffix(".log")

    def write(self, root: Path, arguments: Sequence[str]) -> None:
        carried = {name: os.environ[name] for name in CARRIED if name in os.environ}
        lines = [
            "# Written by `reach-flow schedule install`.",
            *(f"export {name}={shlex.quote(value)}" for name, value in carried.items()),
            f"log={shlex.quote(str(self.log))}",
            f'[ -f "$log" ] && [ $(wc -c < "$log") -gt {_LOG_BYTES} ] && mv -f "$log" "$log.1"',
            '(umask 077; : >> "$log")',
            f"cd {shlex.quote(str(root))} || exit",
            f'exec {shlex.join([*_PROGRAM, *arguments])} < /dev/null > /dev/null 2>> "$log"',
        ]
        self.script.parent.mkdir(0o700, exist_ok=True)
        # Cron may start it at any moment.
        replace_content(self.script, os.fsencode("\n".join(lines) + "\n"))

    def systemd_units(self) -> dict[str, str]:
        """By file name."""
        path = re.sub(r'[\\"]', r"\\\g<0>", str(self.script))
        path = path.replace("\n", r"\n").replace("%", "%%").replace("$", "$$")
        head = f"[Unit]\nDescription=reach-flow schedule {self._stem}\n\n"
        return {
            f"reach-flow-{self._stem}.service": (
                f'{head}[Service]\nType=oneshot\nExecStart=/bin/sh "{path}"\nSuccessExitStatus=3 4\n'
            ),
            f"reach-flow-{self._stem}.timer": (
                f"{head}[Timer]\nOnCalendar=minutely\nAccuracySec=1s\n\n[Install]\nWantedBy=timers.target\n"
            ),
        }
