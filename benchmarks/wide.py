"""Every step kind, shape of input and command, through each front end, at three sizes.

    python benchmarks/wide.py [workloads] [commands] [million] [--only TEXT]

Without a part, it runs the first two. Seconds and peak MiB are those of a whole command-line process. The
Python API's caller and the two servers are already running. Growth is the large size's time over the usual
one's, which has a tenth of the work: over 10 means that something grows faster than its job.

workloads  "again" is the large size with nothing to do, and the peak is for the usual and the large size.
           Each other front end has its time over the command line's, at the three sizes.
commands   The usual state has loops of 1,000 items and a year of hourly ticks, and the peak is for the large
           one. Each other front end has its milliseconds on the three states.
million    A loop of a million items, killed halfway and resumed.
"""

import argparse
import json
import signal
import tempfile
from pathlib import Path

from commands import commands
from measuring import COMMAND, head, row, timed_process
from mock_model import serving
from projects import echo, make_project
from running import workloads
from workloads import WORKLOADS

MILLION = 1_000_000


def million(url: str, only: str) -> None:
    head(f"{MILLION:,} `python` items", "seconds", "peak MiB")
    workload = WORKLOADS["python"]
    words = [COMMAND, "run", "workflows/w.yaml", "-s", "s", "-i", f"n={MILLION}", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        root = make_project(Path(folder), url, {"w": [workload.steps[0] | {"max_concurrent": 50}]})
        halfway = {"REACH_FLOW_FAULT": f"after_checkpoint:s0[{MILLION // 2}]"}
        killed = timed_process(words, root, [-signal.SIGKILL], halfway)
        row("until killed halfway", killed.seconds, round(killed.peak_mib))
        for name in ("resumed", "nothing to do"):
            seconds, printed, peak = timed_process(words, root)
            assert json.loads(printed)["output"] == workload.output(MILLION)
            row(name, seconds, round(peak))


def main() -> None:
    parts = {part.__name__: part for part in (workloads, commands, million)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--only", default="", metavar="TEXT", help="the workloads or commands that have this")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(unknown)}")
    url = serving(echo)
    for name in given.parts or ("workloads", "commands"):
        parts[name](url, given.only)


if __name__ == "__main__":
    main()
