"""Where a project's files and state are, and the environment that its runs see."""

import io
import os
from pathlib import Path

from msgspec import Struct
lazy from dotenv import dotenv_values

from reach_flow.core.errors import StepError, UsageError
lazy from reach_flow.workflow.reader import read_text

SETTINGS_FILE = "reach-flow.yaml"
DATABASE_FILE = "reach-flow.db"


class Project(Struct, frozen=True):
    root: Path
    state: Path
    environment: dict[str, str]

    @property
    def database(self) -> Path:
        return self.state / DATABASE_FILE


def locate_project(workflow: Path | None, root: Path | None, state: Path | None) -> Project:
    if root is None:
        root = _root_of(workflow.resolve().parent) if workflow else _root_above(Path.cwd())
    elif not root.is_dir():
        raise UsageError(f"{root} is not a folder", fix="give -C the project's root")
    root = root.resolve()
    environment = read_dotenv(root / ".env") | dict(os.environ)
    if state is None and (moved := environment.get("REACH_FLOW_STATE")):
        state = (Path.cwd() if "REACH_FLOW_STATE" in os.environ else root) / os.path.expanduser(moved)
    return Project(root, state.resolve() if state else root / "var", environment)


def _root_of(folder: Path) -> Path:
    for candidate in (folder, *folder.parents):
        if os.path.isfile(candidate / SETTINGS_FILE):
            return candidate
    return folder.parent if folder.name == "workflows" else folder


def _root_above(folder: Path) -> Path:
    for candidate in (folder, *folder.parents):
        if os.path.isfile(candidate / SETTINGS_FILE) or os.path.isfile(candidate / "var" / DATABASE_FILE):
            return candidate
    return folder


def read_dotenv(path: Path) -> dict[str, str]:
    if not os.path.isfile(path):
        return {}
    try:
        values = dotenv_values(stream=io.StringIO(read_text(path), newline=None))
    except (OSError, StepError) as error:
        raise UsageError(f"cannot read {path}: {error}", fix="make it a readable text file") from None
    return {name: value for name, value in values.items() if value is not None}
