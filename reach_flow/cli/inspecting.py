"""`sessions`, `show`, `output`, `logs` and `usage`."""

from itertools import islice

import click

from reach_flow.cli.completion import session_names, step_names
from reach_flow.cli.options import Options, mention_unknown_workflow, with_options
from reach_flow.core.choices import STATUSES, USAGE_GROUPS
lazy from reach_flow import api
lazy from reach_flow.cli import printing, views
lazy from reach_flow.core.units import parse_moment
lazy from reach_flow.core.values import as_text


@click.command()
@click.option("--status", type=click.Choice(STATUSES), help="Only sessions with this status.")
@click.option("--workflow", metavar="NAME", help="Only sessions of this workflow.")
@click.option(
    "-n", "--limit", type=click.IntRange(1), default=100, metavar="N", help="The newest N, by default 100."
)
@click.option("--all", "every", is_flag=True, help="All of them.")
@with_options
def sessions(options: Options, status: str | None, workflow: str | None, limit: int, every: bool) -> None:
    """List sessions, newest first.

    \b
    reach-flow sessions --status failed
    """
    mention_unknown_workflow(options, workflow)
    rows = api.list_sessions(options.place, status, workflow)
    shown = islice(rows, None if every else limit)
    printing.print_json(list(shown)) if options.json else views.print_sessions(shown)
    if next(rows, None) and not options.quiet:
        printing.say("there are older ones; --all lists them")


@click.command()
@click.argument("session", shell_complete=session_names)
@click.argument("step", required=False, shell_complete=step_names)
@with_options
def show(options: Options, session: str, step: str | None) -> None:
    """Show a session's steps, or one step or item in full.

    \b
    reach-flow show first
    reach-flow show first 'words[data/promise.txt]'
    """
    with api.read_session(options.place, session) as reader:
        view = reader.step(step) if step else reader.overview()
    if options.json:
        printing.print_json(view)
    else:
        views.print_step(view, options.verbose) if step else views.print_session(view)


@click.command()
@click.argument("session", shell_complete=session_names)
@click.argument("step", default="", metavar="[STEP]", shell_complete=step_names)
@with_options
def output(options: Options, session: str, step: str) -> None:
    """Print the output of a session, a step or an item.

    \b
    reach-flow output first words
    """
    with api.read_session(options.place, session) as reader:
        value = reader.output(step)
    printing.print_json(value) if options.json else printing.print_output(value)


@click.command()
@click.argument("session", shell_complete=session_names)
@click.argument("step", default="", metavar="[STEP]", shell_complete=step_names)
@click.option(
    "-f", "--follow", is_flag=True, help="Go on until the run ends. With --json, one object a line."
)
@with_options
def logs(options: Options, session: str, step: str, follow: bool) -> None:
    """Print what steps wrote to stdout and stderr, and why attempts failed.

    \b
    reach-flow logs first words -f
    """
    with api.read_session(options.place, session) as reader:
        entries = reader.logs(step, follow)
        if options.json and not follow:
            printing.print_json(list(entries))
        for entry in entries:
            print(as_text(entry) if options.json else views.log_lines(entry), flush=follow)


@click.command()
@click.argument("session", required=False, shell_complete=session_names)
@click.option(
    "--by",
    type=click.Choice(USAGE_GROUPS),
    multiple=True,
    help="What to total by; give it twice to combine. By default sessions, or a session's steps.",
)
@click.option("--since", metavar="WHEN", help="A date, or a duration such as 7d.")
@with_options
def usage(options: Options, session: str | None, by: tuple[str, ...], since: str | None) -> None:
    """Total the tokens and the cost of model calls.

    \b
    reach-flow usage --by day --by model --since 30d
    """
    try:
        start = parse_moment(since) if since else 0
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--since") from None
    by = tuple(dict.fromkeys(by)) or (("step", "model") if session else ("session",))
    rows = api.usage(options.place, by, session, start)
    for row in rows:
        row["tokens"] = row["input_tokens"] + row["output_tokens"]
    printing.print_json(rows) if options.json else views.print_usage(rows, by)


COMMANDS = (sessions, show, output, logs, usage)
