"""`run`, `resume` and `plan`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy import asyncio

import click

from reach_flow.cli.completion import session_names, step_names
from reach_flow.cli.options import Options, pairs, with_options
lazy from reach_flow import api
lazy from reach_flow.cli import printing, views
lazy from reach_flow.cli.attending import attend, request_from
lazy from reach_flow.cli.printing import say


def _run_options[F: Callable[..., Any]](function: F) -> F:
    options = [
        click.option("-i", "--input", "inputs", metavar="NAME=VALUE", multiple=True, callback=pairs,
                     help="An input. Later runs of the session may leave it out."),
        click.option("--inputs-file", type=click.Path(path_type=Path), metavar="FILE",
                     help="Inputs from a YAML or JSON file."),
        click.option("--input-from", "inputs_from", metavar="NAME=SESSION[/STEP]", multiple=True,
                     callback=pairs, help="An input from another session's output."),
        click.option("--model", metavar="NAME", help="Replace the default model."),
        click.option("--rerun", metavar="STEP", multiple=True, shell_complete=step_names,
                     help="Run a finished step or item again."),
        click.option("--keep", metavar="STEP", multiple=True, shell_complete=step_names,
                     help="Accept its results despite a change."),
        click.option("--retry-failed", is_flag=True, help="Try again what `on_error: continue` let pass."),
        click.option("--until", metavar="STEP", shell_complete=step_names,
                     help="Pause after this step."),
        click.option("--limit", type=click.IntRange(1), metavar="N",
                     help="A trial: N items of each loop, and no effect or `write` after one."),
    ]  # fmt: skip
    for option in reversed(options):
        function = option(function)
    return function


def _schedule_options[F: Callable[..., Any]](function: F) -> F:
    function = click.option("--at", metavar="TIME", help="Under a schedule, act as if it were this time.")(
        function
    )
    return click.option("--schedule", metavar="CRON", help="Run once for each tick of this schedule.")(
        function
    )


def _live_options[F: Callable[..., Any]](function: F) -> F:
    function = click.option(
        "--cluster", metavar="ADDRESS", help="Run items on Dask: `local`, or a scheduler's address."
    )(function)
    function = click.option("--step", is_flag=True, help="Ask before each step.")(function)
    return click.option("-y", "--yes", is_flag=True, help="Do not ask before redoing many model calls.")(
        function
    )


@click.command()
@click.argument("workflow", type=click.Path(path_type=Path))
@click.option(
    "-s", "--session", metavar="ID", shell_complete=session_names, help="The session to start or continue."
)
@click.option("--new", is_flag=True, help="Start a session, even if an unfinished one could be continued.")
@_schedule_options
@_run_options
@_live_options
@with_options
def run(options: Options, workflow: Path, **settings: Any) -> int:
    """Start or continue a session of a workflow.

    \b
    reach-flow run workflows/hello.yaml --session first -i folder=notes
    """
    return attend(options, [{"workflow": options.find(workflow), **settings}])


@click.command()
@click.argument("session", required=False, shell_complete=session_names)
@click.option("--all", "every", is_flag=True, help="Every interrupted session, oldest first.")
@_run_options
@_live_options
@with_options
def resume(options: Options, session: str | None, every: bool, **settings: Any) -> int:
    """Continue a session, with the workflow file and inputs that it had.

    \b
    reach-flow resume first
    reach-flow resume --all
    """
    if every == (session is not None):
        raise click.UsageError("give either a SESSION or --all")
    if not every:
        return attend(options, [{"session": session, **settings}], api.request_to_resume)
    names = [row["session"] for row in api.list_sessions(options.place, "interrupted")]
    if not names and not options.quiet:
        say("nothing to do: no session is interrupted")
    return attend(
        options,
        [{"session": name, **settings} for name in reversed(names)],
        api.request_to_resume,
        as_list=True,
    )


@click.command()
@click.argument("workflow", type=click.Path(path_type=Path))
@click.option(
    "-s",
    "--session",
    metavar="ID",
    shell_complete=session_names,
    help="The session that would be started or continued.",
)
@_schedule_options
@_run_options
@with_options
def plan(options: Options, workflow: Path, **settings: Any) -> None:
    """Say what `run` would do and why, without doing it.

    \b
    reach-flow plan workflows/hello.yaml --session first
    """
    request = request_from({"workflow": options.find(workflow), **settings}, options)
    foreseen = asyncio.run(api.plan_session(request))
    printing.print_json(foreseen) if options.json else views.print_plan(foreseen)


COMMANDS = (run, resume, plan)
