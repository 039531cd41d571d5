"""`ask` and `tools`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy import asyncio

import click

from reach_flow.cli.completion import session_names
from reach_flow.cli.options import Options, pairs, shared_options, with_options
lazy from reach_flow import api
lazy from reach_flow.api import Access
lazy from reach_flow.cli.attending import attend
lazy from reach_flow.cli.printing import print_json, print_table

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_WORKFLOW = click.option(
    "-w", "--workflow", type=_FILE, metavar="FILE", help="Also the `tools` of this workflow."
)


def access_options[F: Callable[..., Any]](function: F) -> F:
    for flag, name, value, what in (
        ("--allow-command", "commands", "NAME", "A program that the `shell` tool may run."),
        ("--allow-host", "hosts", "HOST", "A host that built-in tools may reach."),
        ("--allow-write", "write", "PATH", "A file or folder that built-in tools may write."),
        ("--allow-read", "read", "PATH", "A file or folder that built-in tools may read."),
    ):
        function = click.option(flag, name, metavar=value, multiple=True, help=what)(function)
    return function


def access_from(settings: dict[str, Any]) -> Any:
    return Access(*(settings.pop(name) for name in Access.__struct_fields__))


@click.command()
@click.argument("task")
@click.option(
    "-s",
    "--session",
    metavar="ID",
    shell_complete=session_names,
    help="The conversation to start or continue.",
)
@click.option("--model", metavar="NAME", help="Replace the default model.")
@click.option("--tool", "tools", metavar="NAME", multiple=True, help="A tool that the agent may call.")
@click.option("--prompt-file", type=_FILE, metavar="FILE", help="A template that sees `task` and `inputs`.")
@click.option(
    "-i", "--input", "inputs", metavar="NAME=VALUE", multiple=True, callback=pairs, help="An input."
)
@click.option(
    "--input-from",
    "inputs_from",
    metavar="NAME=SESSION[/STEP]",
    multiple=True,
    callback=pairs,
    help="An input from another session's output.",
)
@click.option("--max-iterations", type=click.IntRange(1), metavar="N", help="The most turns, instead of 25.")
@access_options
@with_options
def ask(options: Options, task: str, **settings: Any) -> int:
    """Give an agent a task, with no file to write. The same session continues the conversation.

    A TASK of - is read from stdin.

    \b
    reach-flow ask "What do these notes say about prices?" -s notes --tool search_files --allow-read notes
    """
    own = {name: settings.pop(name) for name in ("tools", "prompt_file", "max_iterations")}
    question = api.Question(
        task=sys.stdin.read() if task == "-" else task, access=access_from(settings), **own
    )
    streams = sys.stdout.isatty() and not options.json
    return attend(options, [settings], lambda request: api.request_to_ask(question, request), streams=streams)


@click.group(invoke_without_command=True)
@shared_options
@click.pass_context
def tools(context: click.Context) -> None:
    """List, describe or call tools.

    \b
    reach-flow tools
    reach-flow tools call read_file -i path=notes.txt --allow-read .
    """
    if context.invoked_subcommand is None:
        context.exit(context.invoke(list_tools, workflow=None) or 0)


@tools.command("list")
@_WORKFLOW
@with_options
def list_tools(options: Options, workflow: Path | None) -> None:
    """List the tools that agents in this project can be given.

    \b
    reach-flow tools list -w workflows/fix-tests.yaml
    """
    rows = asyncio.run(api.describe_tools(options.place, None, workflow))
    if options.json:
        print_json(rows)
    else:
        print_table(
            (row["name"], row["source"], (row["error"] or row["description"]).partition("\n")[0][:90])
            for row in rows
        )


@tools.command()
@click.argument("name")
@_WORKFLOW
@with_options
def describe(options: Options, name: str, workflow: Path | None) -> None:
    """Print a tool's description and the schema of its arguments, as the model gets them.

    \b
    reach-flow tools describe read_file
    """
    rows = asyncio.run(api.describe_tools(options.place, name, workflow))
    print_json(rows[0] if len(rows) == 1 else rows)


@tools.command()
@click.argument("name")
@click.option(
    "-i",
    "--input",
    "arguments",
    metavar="NAME=VALUE",
    multiple=True,
    callback=pairs,
    help="An argument: text, or JSON if the tool wants anything else.",
)
@click.option(
    "-s", "--session", metavar="ID", shell_complete=session_names, help="The session to keep the call in."
)
@_WORKFLOW
@access_options
@with_options
def call(
    options: Options, name: str, arguments: dict[str, str], workflow: Path | None, **settings: Any
) -> int:
    """Call a tool once, with the permissions and approvals that an agent would need.

    \b
    reach-flow tools call read_file -i path=notes.txt --allow-read .
    """
    access = access_from(settings)
    return attend(
        options, [settings], lambda request: api.request_to_call(name, arguments, access, request, workflow)
    )


COMMANDS = (ask, tools)
