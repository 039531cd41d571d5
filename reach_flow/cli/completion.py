"""The session and step names that a shell offers on Tab. A prompt is no place for an error, so none shows."""

from contextlib import suppress
from itertools import islice

import click

from reach_flow.cli.options import Options
lazy from reach_flow import api
lazy from reach_flow.core.addresses import plain

_NEWEST_SESSIONS = 1000


def session_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    with suppress(Exception):
        newest = islice(api.list_sessions(context.ensure_object(Options).place), _NEWEST_SESSIONS)
        return [row["session"] for row in newest if row["session"].startswith(typed)]
    return []


def step_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """The steps that have started in the session named earlier on the line."""
    with (
        suppress(Exception),
        api.read_session(context.ensure_object(Options).place, context.params["session"]) as reader,
    ):
        names = (row["step"] for row in reader.overview()["steps"])
        return [name for name in names if name == plain(name) and name.startswith(typed)]
    return []
