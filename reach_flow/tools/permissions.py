"""What an agent's built-in tools may touch."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.core.kind import StepContext
from reach_flow.formats.paths import expanded
from reach_flow.system.access import Access, Level, is_within


class Permissions(Struct, frozen=True, forbid_unknown_fields=True):
    read: list[str] = []
    write: list[str] = []
    hosts: list[str] = []
    commands: list[str] = []


def refusal(what: str, allowed: list[str], denied: list[str]) -> StepError:
    message = f"{what} is not allowed; allowed: {', '.join(allowed) or 'none'}"
    message += f"; denied: {', '.join(denied)}" if denied else ""
    return StepError(message, permanent=True, happened=False)


class Grant:
    def __init__(self, allow: Permissions, deny: Permissions, approve: bool, ctx: StepContext) -> None:
        self.allow, self.deny, self.approve, self.ctx = allow, deny, approve, ctx
        self._access: Access | None = None

    @property
    def access(self) -> Access:
        if self._access is None:
            ctx, allow, deny = self.ctx, self.allow, self.deny
            self._access = Access(
                ctx.root, ctx.state, ctx.session_dir, allow.read, allow.write, deny.read, deny.write
            )
        return self._access

    def resolved(self, path: str) -> str:
        return os.path.realpath(self.ctx.root / expanded(path))

    def checked(self, path: str, needed: Level) -> Path:
        """The path with its links resolved, or a refusal."""
        target = self.resolved(path)
        if self.access.level(target) < needed:
            raise self.path_refusal(path, needed)
        return Path(target)

    def path_refusal(self, path: str, needed: Level) -> StepError:
        denied = [*self.deny.read, ".env files", "the state"]
        if needed == Level.WRITE:
            return refusal(f"writing {path}", self.places(needed), [*self.deny.write, *denied, ".git"])
        return refusal(f"reading {path}", self.places(needed), denied)

    def places(self, needed: Level) -> list[str]:
        readable = self.allow.read if needed == Level.READ else []
        return [*readable, *self.allow.write, self.access.shown(self.access.session_dir)]

    def to_approve(self, path: str, deletes: bool = False) -> str | None:
        """The file that a person must agree to change. Nobody is asked about what will be refused."""
        target = self.resolved(path)
        if not self.approve or self.access.level(target) < Level.WRITE:
            return None
        is_own = is_within(target, self.access.session_dir)
        return self.access.shown(target) if deletes or not is_own else None

    def checked_change(self, path: str, approved: str | None, deletes: bool = False) -> Path:
        target = self.checked(path, Level.WRITE)
        if self.to_approve(path, deletes) not in (None, approved):
            message = f"{path} now leads to another file than the one that was approved"
            raise StepError(message, permanent=True, happened=False)
        return target

    def check_host(self, host: str, port: int | None) -> None:
        host = host.lower().rstrip(".")
        bracketed = f"[{host}]" if ":" in host else host
        spellings = (host, bracketed, f"{bracketed}:{port}")

        def is_in(patterns: list[str]) -> bool:
            tidy = [each.lower().split("://")[-1].rstrip("/.") for each in patterns]
            return any(name == each or fnmatchcase(name, each) for name in spellings for each in tidy)

        if not is_in(self.allow.hosts) or is_in(self.deny.hosts):
            raise refusal(f"the host {host}", self.allow.hosts, self.deny.hosts)
