"""`run` and `resume`."""

from pathlib import Path
from typing import Any

import click

from reach_flow.cli.options import F, Options, pairs, with_options


def _run_options(function: F) -> F:
    options = [
        click.option("-i", "--input", "inputs", metavar="NAME=VALUE", multiple=True, callback=pairs,
                     help="An input. Later runs of the session may leave it out."),
        click.option("--inputs-file", type=click.Path(path_type=Path), metavar="FILE",
                     help="Inputs from a YAML or JSON file."),
        click.option("--input-from", "inputs_from", metavar="NAME=SESSION[/STEP]", multiple=True,
                     callback=pairs, help="An input from another session's output."),
        click.option("--model", metavar="NAME", help="Replace the default model."),
    ]  # fmt: skip
    for option in reversed(options):
        function = option(function)
    return function


@click.command()
@click.argument("workflow", type=click.Path(path_type=Path))
@click.option("-s", "--session", metavar="ID", help="The session to start or continue.")
@click.option("--new", is_flag=True, help="Start a session, even if an unfinished one could be continued.")
@_run_options
@with_options
def run(options: Options, workflow: Path, **settings: Any) -> int:
    """Start or continue a session of a workflow.

    \b
    reach-flow run workflows/hello.yaml --session first -i folder=notes
    """
    from reach_flow.cli.attending import attend

    return attend(options, [{"workflow": options.find(workflow), **settings}])


@click.command()
@click.argument("session", required=False)
@click.option("--all", "every", is_flag=True, help="Every interrupted session, oldest first.")
@_run_options
@with_options
def resume(options: Options, session: str | None, every: bool, **settings: Any) -> int:
    """Continue a session, with the workflow file and inputs that it had.

    \b
    reach-flow resume first
    reach-flow resume --all
    """
    from reach_flow import api
    from reach_flow.cli.attending import attend
    from reach_flow.cli.printing import say

    if every == (session is not None):
        raise click.UsageError("give either a SESSION or --all")
    if not every:
        return attend(options, [{"session": session, **settings}])
    names = [row["session"] for row in api.list_sessions(options.place, "interrupted")]
    if not names and not options.quiet:
        say("nothing to do: no session is interrupted")
    return attend(options, [{"session": name, **settings} for name in reversed(names)], as_list=True)


COMMANDS = (run, resume)
