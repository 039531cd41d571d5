"""Programs that run in interpreters of their own: the supervisor and the Python worker.

Every run waits for them to start, so they import next to nothing. They are loaded under another package
name, without the rest of reach-flow, which is why they import one another by relative name only.
"""

import os
import sys

_BOOTSTRAP = """\
import sys
sys.modules["_reach_flow"] = package = type(sys)("_reach_flow")
package.__path__ = [sys.argv.pop()]
from _reach_flow.{} import main
main()"""


def command(program: str, *interpreter_flags: str) -> list[str]:
    return [sys.executable, *interpreter_flags, "-c", _BOOTSTRAP.format(program), os.path.dirname(__file__)]
