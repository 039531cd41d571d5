"""The `reach-flow` command. Commands import the engine only once they run, so that `--help` is quick."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from importlib import import_module

import click

from reach_flow.cli.options import shared_options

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


def main() -> None:
    # A run keeps nearly all that it makes, so frequent collections would only cost time.
    gc.set_threshold(200_000, 20, 100)
    for name in ("stdout", "stderr"):
        # Some schedulers start a job with these closed.
        setattr(sys, name, getattr(sys, name) or open(os.devnull, "w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        code = cli.main(standalone_mode=False, prog_name="reach-flow") or 0
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = error.exit_code
    except click.Abort:
        code = 128 + signal.SIGINT
    except BrokenPipeError:
        code = 128 + signal.SIGPIPE
    # Everything is closed and synced. Taking a large run's objects apart one by one would take seconds.
    os._exit(code)
