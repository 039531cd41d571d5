"""The `run` step: a shell script, or a program and its arguments."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, ClassVar

from reach_flow.core.errors import StepError, nothing_happens
from reach_flow.core.kind import Basis, LoadContext, Outcome, SettingFault, StepContext, StepKind
from reach_flow.core.values import Json, Spliced, as_text, brief
from reach_flow.formats.text import check_encoding, decode_text, encode_text
from reach_flow.steps.run_command import (
    DEFAULT_SHELL,
    Launch,
    Shell,
    analyse,
    check_first_line,
    check_shell_takes_values,
    launch_arguments,
    launch_script,
    parse_shell,
)
from reach_flow.steps.run_confinement import Confinement, Limits, Sandbox
from reach_flow.steps.run_failures import exit_failure, start_failure
from reach_flow.system.processes import Finished, Processes
from reach_flow.templates.shell.mentions import Mentions, find_mentions
from reach_flow.templates.shell.programs import POSIX_SHELLS
from reach_flow.templates.shell.rendering import check_places, without_nul
from reach_flow.templates.shell.surprises import surprises
lazy from reach_flow.system.code import CodeDigests, find_module

_PLAIN_TERMINAL = {"NO_COLOR": "1", "TERM": "dumb"}
_LOGGED_STDOUT_BYTES = 64 * 1024


class Run(StepKind, frozen=True, kw_only=True):
    """Run a shell script, or a list of arguments with no shell. The output is its stdout."""

    script: Spliced | list[Spliced]
    env: dict[str, str] | None = None
    stdin: str | None = None
    cwd: str | None = None
    shell: str | list[str] | None = None
    ok_codes: int | list[int] = 0
    encoding: str | None = None
    sandbox: bool | Sandbox = False
    limits: Limits | None = None

    shorthand: ClassVar[str] = "script"
    always_shorthand: ClassVar[bool] = True
    beside: ClassVar[tuple[str, ...]] = (
        "env",
        "stdin",
        "cwd",
        "shell",
        "ok_codes",
        "encoding",
        "sandbox",
        "limits",
    )
    extras: ClassVar[tuple[str, ...]] = ("stderr", "exit_code")
    changes_world: ClassVar[bool] = True
    travels: ClassVar[bool] = True

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterable[SettingFault]:
        checks: dict[str, Callable[[Any], object]] = {
            "script": lambda script: _check_script(script, known.get("shell"), ctx),
            "shell": parse_shell,
            "env": _check_env,
            "encoding": check_encoding,
            "ok_codes": _ok_codes,
            "limits": Limits.commands,
        }
        faults = []
        for field, check in checks.items():
            try:
                if known.get(field) is not None:
                    check(known[field])
            except StepError as error:
                faults.append(SettingFault(field, error.message, error.fix))
        if isinstance(known.get("script"), list) and ctx.is_written("shell"):
            fix = "remove `shell`, or write `run` as one script"
            faults.append(SettingFault("shell", "a list of arguments runs with no shell", fix))
        return faults

    @classmethod
    def warm_up(cls, service: Callable[[type[Processes]], Processes]) -> None:
        service(Processes).warm_up()

    def basis(self, ctx: StepContext) -> Basis:
        is_script = isinstance(self.script, Spliced)
        parts = [self.script] if isinstance(self.script, Spliced) else self.script
        shell = self._shell(ctx) if is_script else None
        settings = {
            "`run`": [[part.literals, [as_text(value) for value in part.values]] for part in parts],
            "`shell`": shell and shell.argv,
            "`env`": {**ctx.declared_env, **(self.env or {})},
            "`stdin`": self.stdin,
            "`cwd`": self.cwd,
            "`ok_codes`": self.ok_codes and _ok_codes(self.ok_codes),
            "`encoding`": self.encoding,
            "`sandbox`": self.sandbox,
        }
        fingerprint: dict[str, Json] = {name: value for name, value in settings.items() if value}
        if shell and shell.program not in POSIX_SHELLS:
            return Basis(fingerprint)
        mentions = find_mentions(*analyse(self.script), self._cwd())
        code = dict(_code_digests(mentions, ctx))
        return Basis(
            fingerprint | code,
            names=list(mentions.names),
            adds_to=mentions.extended,
            replaces=mentions.replaced,
            code=code,
        )

    async def run(self, ctx: StepContext) -> Outcome:
        return await self.run_in(Confinement.of(self.sandbox, ctx) if self.sandbox else None, ctx)

    async def run_in(
        self, confinement: Confinement | None, ctx: StepContext, lenient: bool = False
    ) -> Outcome:
        """If `lenient`, bytes of stdout that are not text are replaced instead of failing the step."""
        with nothing_happens():
            if isinstance(self.script, Spliced):
                launch = launch_script(self.script, self._shell(ctx))
            else:
                launch = launch_arguments(self.script)
            encoding, ok_codes = self.encoding or "utf-8", _ok_codes(self.ok_codes)
            check_encoding(encoding)
            _check_env(self.env or {})
            if self.limits:
                launch = Launch(self.limits.around(launch.argv), launch.attachments)
        if not isinstance(self.script, Spliced) or self.script.values:
            for advice in surprises(*analyse(self.script)):
                ctx.notice(advice)
        finished = await self._start(launch, encoding, confinement, ctx)
        stderr = finished.stderr.decode(encoding, "replace").rstrip("\n")
        extras: dict[str, Json] = {"stderr": stderr, "exit_code": finished.exit_code}
        if finished.exit_code not in ok_codes:
            output = finished.stdout.decode(encoding, "replace").rstrip("\n")
            starts_with_value = isinstance(self.script, Spliced) and not self.script.literals[0].strip()
            raise exit_failure(
                finished.exit_code, output, extras, starts_with_value, self._may_stop_early(ctx)
            )
        if lenient:
            return Outcome(finished.stdout.decode(encoding, "replace").rstrip("\n"), extras)
        try:
            output, _ = decode_text(finished.stdout, encoding, "the output")
        except StepError as error:
            fix = "set `encoding` to the one that the program writes; send binary data to a file"
            raise StepError(error.message, fix=fix, extras=extras, happened=True) from None
        return Outcome(output.rstrip("\n"), extras)

    async def _start(
        self, launch: Launch, encoding: str, confinement: Confinement | None, ctx: StepContext
    ) -> Finished:
        folder = ctx.root / self._cwd() if self.cwd else ctx.root
        log = _Log(ctx, encoding)
        # A shell trusts an inherited PWD, and a program may too.
        fixed = {**_PLAIN_TERMINAL, "PWD": os.path.normpath(folder)}
        argv, env = launch.argv, {**ctx.environment, **fixed, **ctx.declared_env, **(self.env or {})}
        cleanup = AsyncExitStack()
        try:
            if confinement:
                inside = confinement.around(argv, str(folder), fixed | (self.env or {}), ctx)
                argv, env = await cleanup.enter_async_context(inside)
            return await ctx.service(Processes).run(
                argv,
                cwd=folder,
                env=env,
                stdin=encode_text(self.stdin, encoding, "`stdin`") if self.stdin else b"",
                attachments=launch.attachments,
                max_output=ctx.max_output,
                on_stdout=log.stdout,
                on_stderr=log.stderr,
            )
        except OSError as error:
            with nothing_happens():
                raise start_failure(error, launch.argv[0], folder, self.cwd) from None
        finally:
            await cleanup.aclose()

    def _may_stop_early(self, ctx: StepContext) -> bool:
        """Whether a failure may come from `-e`, and not from the script's own `exit` or only command."""
        commands = analyse(self.script)[0].commands
        exits = any(command.words and command.words[0].text == "exit" for command in commands)
        return len(commands) > 1 and not exits and "-e" in self._shell(ctx).argv

    def _shell(self, ctx: StepContext) -> Shell:
        return parse_shell(self.shell or ctx.settings.shell or DEFAULT_SHELL)

    def _cwd(self) -> str:
        return os.path.expanduser(without_nul(self.cwd)) if self.cwd else ""


class _Log:
    """All of stderr, and the start of stdout, which is stored as the output anyway."""

    def __init__(self, ctx: StepContext, encoding: str) -> None:
        self._ctx = ctx
        self._encoding = encoding
        self._room = _LOGGED_STDOUT_BYTES

    def stderr(self, lines: bytes) -> None:
        self._ctx.log(lines.decode(self._encoding, "replace"))

    def stdout(self, lines: bytes) -> None:
        if self._room < 0:
            return
        room, self._room = self._room, self._room - len(lines)
        if self._room < 0:
            # Cut between lines: half of a secret would not be masked.
            lines = lines[: lines.rfind(b"\n", 0, room) + 1]
        note = "(the rest of stdout is in the step's output only)\n" if self._room < 0 else ""
        self._ctx.log(lines.decode(self._encoding, "replace") + note, "stdout")


def _check_script(script: Spliced | list[Spliced], shell: str | list[str] | None, ctx: LoadContext) -> None:
    if isinstance(script, Spliced):
        is_empty = not script.values and not script.literals[0].strip()
        if not ctx.is_written("shell") and script.literals[0].lstrip().startswith("#!"):
            check_first_line(script, parse_shell(ctx.settings.shell or DEFAULT_SHELL))
        if script.values and (shell or not ctx.is_written("shell")):
            check_shell_takes_values(script, parse_shell(shell or ctx.settings.shell or DEFAULT_SHELL))
    else:
        is_empty = not script
    if is_empty:
        raise StepError("`run` is empty", fix="give a script, or a list of arguments")
    check_places(analyse(script)[0])


def _check_env(env: Mapping[str, str]) -> None:
    for name, value in env.items():
        if not name or "=" in name or "\0" in name:
            fix = "write `env: {NAME: value}`"
            raise StepError(f"`env`: {brief(name)} cannot name a variable", fix=fix, permanent=True)
        without_nul(value)


def _ok_codes(setting: int | list[int]) -> list[int]:
    codes = [setting] if isinstance(setting, int) else sorted(setting)
    if not codes or codes[0] < 0 or codes[-1] > 255:
        fix = "list every code that counts as success, such as `[0, 1]`"
        raise StepError("`ok_codes` takes exit codes from 0 to 255", fix=fix, permanent=True)
    return codes


def _code_digests(mentions: Mentions, ctx: StepContext) -> Iterator[tuple[str, str]]:
    if not (mentions.scripts or mentions.programs or mentions.modules):
        return
    digests = ctx.service(CodeDigests)
    files: list[Path | None] = [ctx.root / path for path in mentions.scripts]
    # An installed program, such as /bin/ls, is not the project's code.
    files += [ctx.root / path for path in mentions.programs if (ctx.root / path).is_relative_to(ctx.root)]
    for name, folder in mentions.modules:
        files += [find_module(module, ctx.root / folder) for module in (name, f"{name}.__main__")]
    for file in files:
        if file and os.path.isfile(file):
            yield from digests.of_file(file, ctx.root).items()
