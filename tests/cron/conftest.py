import os

import pytest

STAND_IN = """#!/bin/sh
if [ "$1" = - ]; then cat > "$HOME/table"
elif [ -e "$HOME/broken" ]; then echo "Permission denied" >&2; exit 1
elif [ -e "$HOME/table" ]; then cat "$HOME/table"
else echo "no crontab for you" >&2; exit 1
fi
"""


@pytest.fixture(autouse=True)
def table(project):
    """The file behind a stand-in `crontab`, so that the user's own is never touched."""
    program = project.write("bin/crontab", STAND_IN)
    program.chmod(0o755)
    project.env["PATH"] = f"{program.parent}{os.pathsep}{project.env['PATH']}"
    return project.root.parent / "table"
