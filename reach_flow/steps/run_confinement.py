"""The `sandbox` and `limits` of a `run` step."""

import asyncio
import math
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
lazy from tempfile import TemporaryDirectory

from msgspec import Struct

from reach_flow.core.errors import StepError, nothing_happens
from reach_flow.core.kind import StepContext
from reach_flow.core.units import parse_duration, parse_size
from reach_flow.system.access import Access
lazy from reach_flow.system.sandbox import sandboxed

_HARMLESS_VARIABLES = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ")


class Sandbox(Struct, frozen=True, forbid_unknown_fields=True):
    read: list[str] = []
    write: list[str] = []
    network: bool = False


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    memory: str | None = None
    cpu: str | None = None

    def commands(self) -> list[str]:
        try:
            memory = None if self.memory is None else math.ceil(parse_size(self.memory) / 1024)
            seconds = None if self.cpu is None else math.ceil(parse_duration(self.cpu))
        except ValueError as error:
            fix = "write them as in {memory: 512MB, cpu: 30s}"
            raise StepError(f"`limits`: {error}", fix=fix, permanent=True) from None
        # Unlike -v, -d leaves out address space that Java, Go and Node only reserve.
        commands = [] if memory is None else [f"ulimit -d {memory}"]
        # The soft limit comes first, with a signal that names the cause.
        return commands + ([] if seconds is None else [f"ulimit -t {seconds + 1}", f"ulimit -S -t {seconds}"])

    def around(self, argv: Sequence[str]) -> list[str]:
        return ["/bin/sh", "-c", " && ".join([*self.commands(), 'exec "$@"']), "limits", *argv]


class Confinement(Struct, frozen=True):
    access: Access
    network: bool

    @classmethod
    def of(cls, setting: bool | Sandbox, ctx: StepContext) -> Confinement:
        sandbox = setting if isinstance(setting, Sandbox) else Sandbox()
        return cls(Access(ctx.root, ctx.state, ctx.session_dir, sandbox.read, sandbox.write), sandbox.network)

    @asynccontextmanager
    async def around(
        self, argv: Sequence[str], cwd: str, given: Mapping[str, str], ctx: StepContext
    ) -> AsyncIterator[tuple[list[str], dict[str, str]]]:
        """The arguments and environment that run a program inside. `given` holds the step's own variables."""
        env = {name: ctx.environment[name] for name in _HARMLESS_VARIABLES if name in ctx.environment}
        env |= {name: value for name, value in ctx.declared_env.items() if ctx.hide(value) == value}
        with TemporaryDirectory(prefix="reach-flow-", ignore_cleanup_errors=True) as made:
            scratch = os.path.realpath(made)
            with nothing_happens():
                wrapped = await asyncio.to_thread(
                    sandboxed, argv, self.access, self.network, cwd, scratch, ctx.environment
                )
            yield wrapped, {**env, "HOME": scratch, "TMPDIR": scratch, **given}
