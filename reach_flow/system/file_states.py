"""What is in a file, in a few characters that can be stored and compared."""

import hashlib
import os
import stat
import time
from collections.abc import Callable

from reach_flow.core.secrets import Secrets

type Signature = tuple[int, int, int]
"""Size, change time and inode: if these are the same, so is the content."""

_SMALL_BYTES = 2**16
_TAIL_BYTES = 1024
_NOT_DATA = ("/dev/", "/proc/", "/sys/")


class FileStates:
    """None stands for no file."""

    def __init__(
        self,
        root: str,
        secrets: Secrets,
        recall: Callable[[str, str], str | None],
        keep: Callable[[str, str, str], None],
    ) -> None:
        """`recall(path, signature)` and `keep(path, signature, digest)` save hashing large files anew."""
        self._root = os.path.join(root, "")
        self._secrets = secrets
        self._recall = recall
        self._keep = keep
        self._digests: dict[str, tuple[Signature, str]] = {}

    def name(self, path: str) -> str:
        """One spelling for each file: from the root if it is inside it, and fit to be stored."""
        name = os.path.normpath(os.path.join(self._root, path)).removeprefix(self._root)
        return self._secrets.seal_text(name)

    def signature(self, name: str) -> Signature | None:
        try:
            status = os.stat(self._full(name))
        except OSError, ValueError:
            return None
        if not stat.S_ISREG(status.st_mode) or name.startswith(_NOT_DATA):
            return None
        return status.st_size, status.st_ctime_ns, status.st_ino

    def content(self, name: str) -> str | None:
        signature = self.signature(name)
        if signature is None:
            return None
        known = self._digests.get(name)
        if known and known[0] == signature:
            return known[1]
        is_large = signature[0] > _SMALL_BYTES
        recalled = self._recall(name, str(signature)) if is_large else None
        settled = _has_settled(signature)
        digest = recalled or self._hash(name)
        if digest and settled:
            self._digests[name] = signature, digest
            if is_large and not recalled:
                self._keep(name, str(signature), digest)
        return digest

    def tail(self, name: str, size: int | None = None) -> str | None:
        """The size and the last bytes: cheap for a file that grows with every item."""
        signature = self.signature(name)
        if signature is None:
            return None
        size = signature[0] if size is None else size
        try:
            with open(self._full(name), "rb") as file:
                file.seek(max(0, size - _TAIL_BYTES))
                return f"{size}:{hashlib.sha256(file.read(min(size, _TAIL_BYTES))).hexdigest()[:20]}"
        except OSError:
            return None

    def still_holds(self, name: str, tail: str) -> bool:
        """Whether the file has at most grown since `tail` was taken."""
        return self.tail(name, int(tail.partition(":")[0])) == tail

    def sketch(self, name: str, content: str | None = None) -> str | None:
        """The content of a small file; of a large one, only what tells whether it is touched again."""
        signature = self.signature(name)
        return f"~{signature}" if signature and signature[0] > _SMALL_BYTES else content or self.content(name)

    def sharpen(self, name: str, sketch: str | None) -> str | None:
        """The content, of a file that has just been sketched."""
        return self.content(name) if sketch and sketch[0] == "~" else sketch

    def matches(self, name: str, state: str | None) -> bool:
        """Whether the file is as it was when `content` or `sketch` gave this."""
        return state == (f"~{self.signature(name)}" if state and state[0] == "~" else self.content(name))

    def _full(self, name: str) -> str:
        name = self._secrets.unseal_text(name)
        return name if name.startswith("/") else self._root + name

    def _hash(self, name: str) -> str | None:
        try:
            with open(self._full(name), "rb", buffering=0) as file:
                hashed = hashlib.sha256(file.read(_SMALL_BYTES))
                while block := file.read(2**20):
                    hashed.update(block)
        except OSError:
            return None
        return hashed.hexdigest()[:20]


def _has_settled(signature: Signature) -> bool:
    """A file can change twice within one tick of its file system's clock and keep its signature."""
    tick = 20_000_000 if signature[1] % 1_000_000_000 else 2_000_000_000
    return time.time_ns() - signature[1] > tick
