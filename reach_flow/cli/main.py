"""The `reach-flow` command. Commands import the engine only once they run, so that `--help` is quick."""

import gc
import os
import signal
import sys

import click

from reach_flow.cli import (
    agents,
    deciding,
    examining,
    inspecting,
    mcp,
    running,
    scheduling,
    serving,
    setting_up,
    undoing,
    upkeep,
)
from reach_flow.cli.options import shared_options


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="reach-flow")
@shared_options
def cli() -> None:
    """Durable workflows: run the same command again, and it does only what is left.

    \b
    reach-flow init
    reach-flow run workflows/hello.yaml --session first
    """


for command in (
    *running.COMMANDS,
    *agents.COMMANDS,
    *inspecting.COMMANDS,
    *deciding.COMMANDS,
    *undoing.COMMANDS,
    *upkeep.COMMANDS,
    *scheduling.COMMANDS,
    *serving.COMMANDS,
    *examining.COMMANDS,
    *mcp.COMMANDS,
    *setting_up.COMMANDS,
):
    cli.add_command(command)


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
