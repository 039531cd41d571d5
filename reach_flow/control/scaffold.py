"""A new project, from the files in `starter/`."""

from pathlib import Path

from reach_flow.core.errors import UsageError

_STARTER = Path(__file__).parent / "starter"


def create_project(folder: Path) -> dict[str, bool]:
    """Each file's name, and whether it was made. What exists is left as it is."""
    made = {}
    for source in sorted(_STARTER.rglob("*")):
        if source.is_file():
            # Under its real name, git would apply it to the package.
            name = str(source.relative_to(_STARTER)).replace("gitignore", ".gitignore")
            made[name] = _copy_unless_there(source, folder / name)
    return made


def _copy_unless_there(source: Path, target: Path) -> bool:
    try:
        if target.exists():
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read_bytes())
    except OSError as error:
        raise UsageError(
            f"cannot make {target}: {error.strerror}", fix="choose a folder that you may write to"
        ) from None
    return True
