"""`gc`, `backup` and `export`."""

import sys
from pathlib import Path

import click
lazy from msgspec import structs

from reach_flow.cli.completion import session_names, step_names
from reach_flow.cli.options import Options, mention_unknown_workflow, with_options
lazy from reach_flow import api
lazy from reach_flow.cli.printing import print_json, say
lazy from reach_flow.core.names import counted
lazy from reach_flow.core.units import format_size, parse_moment
lazy from reach_flow.core.values import encode
lazy from reach_flow.formats.csv_writing import write_csv


def _moment(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return parse_moment(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _age(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    """Elsewhere a bare number is seconds. Here `90`, meant as days, would drop nearly everything."""
    if text and text.strip().replace(".", "", 1).isdecimal() and float(text):
        raise click.BadParameter(f'"{text}" needs a unit, as in 90d, or write a date such as 2027-01-02')
    return _moment(context, parameter, text)


@click.command()
@click.option("--older-than", "before", metavar="AGE", callback=_age, help="Such as 90d, or a date.")
@click.option("--keep", type=click.IntRange(0), metavar="N", help="Spare each workflow's newest N.")
@click.option("--workflow", metavar="NAME", help="Only sessions of this workflow.")
@click.option(
    "--cache-older-than", "cache", metavar="AGE", callback=_age, help="Drop cached results of this age."
)
@click.option("--dry-run", is_flag=True, help="List what would go, and drop nothing.")
@with_options
def gc(
    options: Options,
    before: float | None,
    keep: int | None,
    workflow: str | None,
    cache: float | None,
    dry_run: bool,
) -> None:
    """Drop old finished sessions, and give the disk space back.

    \b
    reach-flow gc --older-than 90d --keep 10 --dry-run
    """
    if before is None and keep is None and cache is None:
        raise click.UsageError("say what is old: --older-than AGE, --keep N or --cache-older-than AGE")
    mention_unknown_workflow(options, workflow)
    retention = api.Retention(before, keep, workflow, cache)
    cleared = api.collect_garbage(options.place.project(), retention, dry_run)
    if options.json:
        print_json({"dry_run": dry_run, **structs.asdict(cleared)})
    elif dry_run or options.verbose:
        sys.stdout.writelines(f"{session}\n" for session in cleared.sessions)
    what = counted(len(cleared.sessions), "session")
    if cache is not None:
        what += f" and {counted(cleared.cache_entries, 'cached result')}"
    if not options.quiet:
        freed = format_size(cleared.database_bytes)
        say(f"would drop {what}" if dry_run else f"dropped {what}; the database is {freed} smaller")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@with_options
def backup(options: Options, file: Path) -> None:
    """Copy the database to a new file, also while runs are going.

    \b
    reach-flow backup backups/monday.db
    """
    size = api.back_up(options.place.project(), file)
    if options.json:
        print_json({"path": str(file), "bytes": size})
    if not options.quiet:
        say(f"copied the database to {file} ({format_size(size)})")


@click.command()
@click.argument("session", required=False, shell_complete=session_names)
@click.argument("step", required=False, shell_complete=step_names)
@click.option("--audit", is_flag=True, help="Who ran and decided what, instead of results.")
@click.option("--workflow", metavar="NAME", help="Only sessions of this workflow.")
@click.option("--since", metavar="WHEN", callback=_moment, help="A date, or a duration such as 7d.")
@click.option("--format", "form", type=click.Choice(["jsonl", "csv"]), default="jsonl", show_default=True)
@with_options
def export(
    options: Options,
    session: str | None,
    step: str | None,
    audit: bool,
    workflow: str | None,
    since: float | None,
    form: str,
) -> None:
    """Print sessions' results, one step's rows, or the audit trail.

    \b
    reach-flow export --workflow digest --since 7d
    reach-flow export --audit --format csv > audit.csv
    """
    project, chosen = options.place.project(), api.Selection(session, workflow, since or 0)
    if session and step:
        if audit or workflow or since:
            raise click.UsageError("STEP does not go with --audit, --workflow or --since")
        rows = api.export_step(project, session, step)
    else:
        mention_unknown_workflow(options, workflow)
        rows = (api.export_audit if audit else api.export_results)(project, chosen)
    if options.json:
        print_json(list(rows))
    elif form == "jsonl":
        sys.stdout.writelines(f"{encode(row).decode()}\n" for row in rows)
    elif text := write_csv(list(rows), ","):
        # Without the mark, Excel takes UTF-8 for the local code page.
        sys.stdout.write("\ufeff" * (not text.isascii()) + text)


COMMANDS = (gc, backup, export)
