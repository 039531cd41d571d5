"""Which of a project's files a caller from afar may name."""

from pathlib import Path

from reach_flow.core.errors import UsageError


def exposed_path(root: Path, state: Path, name: str) -> Path | None:
    """With links resolved. None for what is outside the root, in the state, or `.env`."""
    try:
        path, private = (root / name).resolve(), (state.resolve(), (root / ".env").resolve())
    except OSError, ValueError, RuntimeError:
        return None
    is_exposed = path.is_relative_to(root.resolve()) and not any(map(path.is_relative_to, private))
    return path if is_exposed else None


def not_exposed(input_name: str) -> UsageError:
    return UsageError(
        f'the input "{input_name}" is outside the project\'s files',
        fix="give a path under the project's root, other than its state and its .env",
    )
