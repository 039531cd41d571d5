"""A session's own folder, and outputs handed over as files."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from reach_flow.core.errors import StepError
from reach_flow.core.secrets import Secrets, holds_secrets
from reach_flow.core.units import format_time
from reach_flow.core.values import Json, as_text, digest
from reach_flow.store.sessions import Session
from reach_flow.system.replacing import replace_content
from reach_flow.workflow.visibility import SESSION_KEYS


class SessionFolder(Mapping[str, Json]):
    """Also what templates read as `session`. Nothing is made until it is asked for."""

    def __init__(self, state: Path, session: Session, secrets: Secrets, is_dry: bool) -> None:
        self.outcome: dict[str, Json] = {}
        """For hooks: `status` and `error`."""
        self._is_dry = is_dry
        self._session = session
        self._secrets = secrets
        self.path = state / "sessions" / session.id
        self._handed_over: dict[int, tuple[Json, str, int | None]] = {}
        """By the output's id, which stays its own while the entry holds it."""
        self._sweeper: subprocess.Popen[bytes] | None = None
        self.outputs = state / "outputs"
        # An output that holds a secret must not be stored: it goes to memory where there is such a place.
        scratch = "/dev/shm" if os.path.isdir("/dev/shm") else os.environ.get("TMPDIR", "/tmp")
        self.secret_outputs = Path(scratch, f"reach-flow-{os.getuid()}-{digest(bytes(self.path))}")

    def __getitem__(self, key: str) -> Json:
        if key == "dir":
            return str(self.path if self._is_dry else _private_folder(self.path))
        if key == "started_at":
            return format_time(self._session.started_at)
        session = self._session
        return {"id": session.id, "workflow": session.workflow, "tick": session.tick_text, **self.outcome}[
            key
        ]

    def __iter__(self) -> Iterator[str]:
        return iter(SESSION_KEYS)

    def __len__(self) -> int:
        return len(SESSION_KEYS)

    def output_file(self, output: Json) -> str:
        """Named after its content, so that a changed output changes the fingerprints that hold its path."""
        _, path, written = self._handed_over.get(id(output), (None, "", None))
        if not path or _signature(path) != written:
            path = self._write(output)
            self._handed_over[id(output)] = output, path, _signature(path)
        return path

    def forget_secrets(self) -> None:
        if self._sweeper:
            self._sweeper.communicate()
            self._sweeper = None

    def _write(self, output: Json) -> str:
        sealed = self._secrets.seal(output)
        is_secret = holds_secrets(sealed)
        folder = self.secret_outputs if is_secret else self.outputs
        stem = digest(self._secrets.neutral(output) if is_secret else sealed)
        path = folder / f"{stem}.{'txt' if isinstance(output, str) else 'json'}"
        if self._is_dry:
            return str(path)
        _private_folder(folder)
        content = as_text(output).encode()
        try:
            if is_secret and not self._sweeper:
                # Its stdin closes when this process ends, however it ends.
                sweep = ["/bin/sh", "-c", 'read _; rm -rf "$0"', str(folder)]
                self._sweeper = subprocess.Popen(sweep, stdin=subprocess.PIPE, start_new_session=True)
            if not path.exists() or path.read_bytes() != content:
                # Other sessions may be reading the same file.
                replace_content(path, content)
        except OSError as error:
            raise StepError(f"cannot write {path}: {error.strerror}") from None
        return str(path)


def _signature(path: str) -> int | None:
    return os.stat(path).st_ctime_ns if os.path.exists(path) else None


def _private_folder(path: Path) -> Path:
    try:
        path.parent.mkdir(0o700, exist_ok=True)
        path.mkdir(0o700, exist_ok=True)
        if path.lstat().st_uid != os.getuid() and path.parent.stat().st_mode & 0o002:
            raise StepError(f"{path} belongs to another user", fix="remove it")
    except OSError as error:
        raise StepError(f"cannot make {path}: {error.strerror}") from None
    return path
