"""A session's own folder, and outputs handed over as files."""

import os
import shutil
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

from reach_flow.core.errors import StepError
from reach_flow.core.secrets import Secrets, holds_secrets
from reach_flow.core.values import Json, as_text, digest
from reach_flow.store.sessions import Session
from reach_flow.workflow.visibility import SESSION_KEYS


class SessionFolder(Mapping[str, Json]):
    """Also what templates read as `session`. Nothing is made until it is asked for."""

    def __init__(self, state: Path, session: Session, secrets: Secrets) -> None:
        self._session = session
        self._secrets = secrets
        self._folder = state / "sessions" / session.id
        self.outputs = state / "outputs" / str(session.number)
        # An output that holds a secret must not be stored: it goes to memory where there is such a place.
        scratch = "/dev/shm" if os.path.isdir("/dev/shm") else os.environ.get("TMPDIR", "/tmp")
        self.secret_outputs = Path(scratch, f"reach-flow-{os.getuid()}-{digest(bytes(self._folder))}")

    def __getitem__(self, key: str) -> Json:
        if key == "dir":
            return str(_private_folder(self._folder))
        if key == "started_at":
            return datetime.fromtimestamp(self._session.started_at).astimezone().isoformat(timespec="seconds")
        return {"id": self._session.id}[key]

    def __iter__(self) -> Iterator[str]:
        return iter(SESSION_KEYS)

    def __len__(self) -> int:
        return len(SESSION_KEYS)

    def output_file(self, output: Json) -> str:
        """Named after its content, so that a changed output changes the fingerprints that hold its path."""
        sealed = self._secrets.seal(output)
        folder = _private_folder(self.secret_outputs if holds_secrets(sealed) else self.outputs)
        path = folder / f"{digest(sealed)}.{'txt' if isinstance(output, str) else 'json'}"
        content = as_text(output).encode()
        try:
            if not path.exists() or path.read_bytes() != content:
                path.write_bytes(content)
        except OSError as error:
            raise StepError(f"cannot write {path}: {error.strerror}") from None
        return str(path)

    def forget_secrets(self) -> None:
        shutil.rmtree(self.secret_outputs, ignore_errors=True)


def _private_folder(path: Path) -> Path:
    try:
        path.parent.mkdir(0o700, exist_ok=True)
        path.mkdir(0o700, exist_ok=True)
        if path.lstat().st_uid != os.getuid() and path.parent.stat().st_mode & 0o002:
            raise StepError(f"{path} belongs to another user", fix="remove it")
    except OSError as error:
        raise StepError(f"cannot make {path}: {error.strerror}") from None
    return path
