"""The options that every command takes, before or after its name, and how every command fails."""

import shlex
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

lazy from reach_flow import api
lazy from reach_flow.api import Place
lazy from reach_flow.cli.printing import print_json, report_error, say


class Options:
    root: Path | None = None
    state: Path | None = None
    find_root: Callable[[], Path | None] | None = None
    """Gives the root of the workflow being run, if the caller's folder leads to another."""
    command_name: str | None = None
    json = False
    quiet = False
    verbose = False
    debug = False

    @property
    def place(self) -> Place:
        return Place(self.root, self.state)

    def command(self, *words: str) -> str:
        """A command line that finds the same state from the caller's folder."""
        root = self.root or (self.find_root and self.find_root())
        place = ["-C", str(root)] * bool(root) + ["--state", str(self.state)] * bool(self.state)
        return shlex.join(["reach-flow", *words, *place])

    def find(self, workflow: Path) -> Path:
        """From the caller's folder or, failing that, from the root that -C names."""
        return self.root / workflow if self.root and not workflow.exists() else workflow


def _keep(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        setattr(context.ensure_object(Options), str(parameter.name), value)


_FOLDER = click.Path(file_okay=False, path_type=Path)
_SHARED: list[tuple[tuple[str, ...], dict[str, Any]]] = [
    (("-C", "root"), {"type": _FOLDER, "metavar": "DIR", "help": "The project root."}),
    (("--state",), {"type": _FOLDER, "metavar": "DIR", "help": "Where state is kept, instead of var/."}),
    (("--json",), {"is_flag": True, "help": "Print JSON on stdout."}),
    (("-q", "--quiet"), {"is_flag": True, "help": "Report only faults."}),
    (("-v", "--verbose"), {"is_flag": True, "help": "Report every step, item and log line."}),
    (("--debug",), {"is_flag": True, "help": "Show a traceback with an error."}),
]


def shared_options[F: Callable[..., Any]](function: F) -> F:
    for names, settings in reversed(_SHARED):
        function = click.option(*names, expose_value=False, callback=_keep, **settings)(function)
    return function


def with_options(function: Callable[..., int | None]) -> Callable[..., int | None]:
    """Passes `Options` first, and turns an error into its report and exit code."""

    @shared_options
    @wraps(function)
    def command(**arguments: Any) -> int | None:
        options = click.get_current_context().ensure_object(Options)
        try:
            return function(options, **arguments)
        except BrokenPipeError, click.ClickException, click.Abort:
            raise
        except Exception as error:
            known = report_error(error, options)
            if options.json:
                print_json({"error": known.message})
            return known.exit_code

    return command


def pairs(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f'"{value}" is not of the form {parameter.metavar}')
    return dict(value.split("=", 1) for value in values)


def mention_unknown_workflow(options: Options, name: str | None) -> None:
    if name and not options.quiet and (remark := api.unknown_workflow(options.place, name)):
        say(remark)
