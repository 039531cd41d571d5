"""`init` and `validate`."""

import shlex
from pathlib import Path

import click

from reach_flow.cli.options import Options, with_options
lazy from reach_flow import api
lazy from reach_flow.cli.printing import print_json, report_error, say
lazy from reach_flow.core.errors import UsageError


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@with_options
def init(options: Options, folder: Path | None) -> None:
    """Start a project, with an example. Files that exist are left as they are.

    \b
    reach-flow init my-project
    """
    folder = folder or options.root or Path()
    made = api.create_project(folder)
    if options.json:
        print_json({"root": str(folder.resolve()), "created": [name for name in made if made[name]]})
    if not options.quiet:
        for name, is_new in made.items():
            say(f"{'made' if is_new else 'kept'} {folder / name}")
        say(f"next: reach-flow run {shlex.quote(str(folder / 'workflows/hello.yaml'))} --session first")


@click.command()
@click.argument("workflows", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--model", metavar="NAME", help="Check as if this were the default model.")
@with_options
def validate(options: Options, workflows: tuple[Path, ...], model: str | None) -> int:
    """Report every fault in workflow files, without running them.

    \b
    reach-flow validate workflows/*.yaml
    """
    reports = []
    for path in workflows:
        try:
            api.validate(options.find(path), options.place, model)
            faults = []
        except UsageError as error:
            faults = [fault.as_data() for fault in report_error(error, options).faults]
        reports.append({"file": str(path), "valid": not faults, "faults": faults})
        if not (faults or options.json or options.quiet):
            print(f"{path}: ok")
    if options.json:
        print_json(reports)
    return 0 if all(report["valid"] for report in reports) else UsageError.exit_code


COMMANDS = (validate, init)
