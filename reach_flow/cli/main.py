"""The `reach-flow` command. Commands import the engine only once they run, so that `--help` is quick."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from itertools import takewhile

import click

from reach_flow.cli.options import Options, shared_options
lazy from reach_flow.api import RunResult
lazy from reach_flow.cli.printing import print_json

_MODULES = "running inspecting deciding setting_up agents undoing upkeep scheduling serving examining mcp"


class _Commands(click.Group):
    """Defines commands only until it has found the one that is asked for."""

    def _all(self) -> Iterator[click.Command]:
        for module in _MODULES.split():
            yield from import_module(f"reach_flow.cli.{module}").COMMANDS

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(str(command.name) for command in self._all())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for command in self._all():
            self.add_command(command)
            if command.name == cmd_name:
                return command
        return None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="reach-flow")
@shared_options
def cli() -> None:
    """Durable workflows: run the same command again, and it does only what is left.

    \b
    reach-flow init
    reach-flow run workflows/hello.yaml --session first
    """
    context = click.get_current_context()
    context.ensure_object(Options).command_name = context.invoked_subcommand


def _print_refusal(error: click.ClickException, command_name: str | None) -> None:
    """What --json promises. The parser may have stopped before it came to that flag."""
    words = list(takewhile("--".__ne__, sys.argv[1:]))
    # The stdout of `mcp` belongs to the protocol.
    if "--json" not in words or command_name == "mcp":
        return
    message = error.format_message()
    is_run = command_name in ("run", "resume", "ask") or (command_name == "tools" and "call" in words)
    print_json(RunResult(None, "failed", error=message) if is_run else {"error": message})
    with suppress(BrokenPipeError):
        sys.stdout.flush()


def main() -> None:
    # A run keeps nearly all that it makes, so frequent collections would only cost time.
    gc.set_threshold(200_000, 20, 100)
    for name in ("stdout", "stderr"):
        # Some schedulers start a job with these closed.
        setattr(sys, name, getattr(sys, name) or open(os.devnull, "w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(encoding="utf-8", errors="backslashreplace")
    options = Options()
    try:
        code = cli.main(obj=options, standalone_mode=False, prog_name="reach-flow") or 0
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        _print_refusal(error, options.command_name)
        code = error.exit_code
    except click.Abort:
        code = 128 + signal.SIGINT
    except BrokenPipeError:
        code = 128 + signal.SIGPIPE
    # Everything is closed and synced. Taking a large run's objects apart one by one would take seconds.
    os._exit(code)
