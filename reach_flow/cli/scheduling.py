"""`schedule install`, `schedule list` and `schedule remove`."""

from pathlib import Path
from typing import Any

import click

from reach_flow.cli.options import Options, pairs, shared_options, with_options
lazy from reach_flow import api
lazy from reach_flow.cli.printing import print_json, print_table, say


@click.group()
@shared_options
def schedule() -> None:
    """Have cron call a scheduled workflow.

    \b
    reach-flow schedule install workflows/digest.yaml
    """


@schedule.command()
@click.argument("workflow", type=click.Path(path_type=Path))
@click.option("-s", "--session", metavar="NAME", help="The schedule's name, instead of the workflow's.")
@click.option("-i", "--input", "inputs", metavar="NAME=VALUE", multiple=True, callback=pairs,
              help="An input for every tick.")  # fmt: skip
@click.option("--inputs-file", type=click.Path(path_type=Path), metavar="FILE", help="Inputs, read now.")
@click.option("--model", metavar="NAME", help="Replace the default model.")
@click.option("--schedule", metavar="CRON", help="Replace the workflow's schedule.")
@click.option("--print", "prints", is_flag=True, help="Show the line, and leave the crontab alone.")
@click.option("--systemd", is_flag=True, help="Show a systemd timer and service instead.")
@with_options
def install(options: Options, workflow: Path, prints: bool, systemd: bool, **settings: Any) -> None:
    """Add a line to your crontab, or bring it up to date.

    \b
    reach-flow schedule install workflows/digest.yaml -i topic=rust
    """
    request = api.RunRequest(workflow=options.find(workflow), place=options.place, **settings)
    done = api.install_schedule(request, "systemd" if systemd else "print" if prints else "crontab")
    if options.json:
        print_json(done)
    elif systemd:
        print("\n".join(f"# {name}\n{text}" for name, text in done["units"].items()), end="")
    elif prints:
        print(done["line"])
    if names := ", ".join(done["only_in_shell"]):
        say(f"warning: cron will not have {names}, set only in this shell; add to {done['env_file']}")
    if options.quiet:
        return
    if systemd:
        say("save both in ~/.config/systemd/user/, then: systemctl --user enable --now " + max(done["units"]))
    elif not prints:
        say(f"schedule {done['name']}: installed; the next tick is {done['next']}\nlog: {done['log']}")


@schedule.command("list")
@with_options
def list_all(options: Options) -> None:
    """Show the project's schedules, with the last result and the next tick of each.

    \b
    reach-flow schedule list
    """
    rows = api.list_schedules(options.place)
    if options.json:
        print_json(rows)
    elif rows:
        print_table([("NAME", "CRON", "IN CRONTAB", "LAST", "NEXT", ""), *map(_cells, rows)])
    elif not options.quiet:
        say("no schedules")


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    return (
        row["name"],
        row["cron"],
        {True: "yes", False: "no", None: "unknown"}[row["installed"]],
        f"{row['last'].rpartition('@')[2]} {row['status']}" if row["last"] else "-",
        row["next"],
        f"not called since {row['called_at'] or 'it was installed'}" if row["stopped"] else "",
    )


@schedule.command()
@click.argument("name")
@with_options
def remove(options: Options, name: str) -> None:
    """Take a schedule out of your crontab. Its ticks are kept.

    \b
    reach-flow schedule remove digest
    """
    removed = api.remove_schedule(options.place, name)
    if options.json:
        print_json({"name": name, "removed": removed})
    if not options.quiet:
        say(f"schedule {name}: {'removed' if removed else 'not in the crontab'}")


COMMANDS = (schedule,)
