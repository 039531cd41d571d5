"""`serve`, and the command that it starts for each queued run."""

import os
import re
import sys
from typing import Any
lazy import asyncio
lazy import secrets

import click
lazy from msgspec import structs

from reach_flow.cli.agents import access_from, access_options
from reach_flow.cli.options import Options, with_options
lazy from reach_flow import api, service
lazy from reach_flow.cli.attending import _attend_all
lazy from reach_flow.cli.printing import print_json, say
lazy from reach_flow.core.errors import UsageError
lazy from reach_flow.web import server
lazy from reach_flow.web.context import Site

_TOKEN = "REACH_FLOW_TOKEN"


@click.command()
@click.option("--host", default="127.0.0.1", metavar="H", help="Listen there, instead of on loopback.")
@click.option("--port", default=8765, type=click.IntRange(0, 65535), metavar="N", help="8765; 0 picks one.")
@click.option("--public-host", "names", metavar="NAME", multiple=True, help="Another name that it goes by.")
@click.option(
    "--max-runs", default=4, type=click.IntRange(1), metavar="N", help="Runs at once, instead of 4."
)
@click.option("--schedules", is_flag=True, help="Also run the schedules, in place of cron.")
@access_options
@with_options
def serve(
    options: Options,
    host: str,
    port: int,
    names: tuple[str, ...],
    max_runs: int,
    schedules: bool,
    **allow: Any,
) -> None:
    """Serve the dashboard, the HTTP API and webhooks. Prints a link with the token.

    \b
    reach-flow serve --port 0 --allow-read notes
    """
    project = options.place.project()
    token = project.environment.get(_TOKEN) or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[A-Za-z0-9._~-]+", token):
        raise UsageError(f"{_TOKEN} cannot stand in a link", fix="use letters, digits and . _ ~ -")
    # A step that had it could approve itself.
    os.environ.pop(_TOKEN, None)

    def announce(url: str) -> None:
        link = f"{url}/?token={token}"
        print_json({"url": url, "token": token, "link": link}) if options.json else click.echo(link)
        sys.stdout.flush()

    site = Site(api.Place(project.root, project.state), access_from(allow))
    with service.dispatching.Dispatcher(project, max_runs, schedules, say):
        server.serve(site, host, port, token, names, announce)


@click.command("run-job", hidden=True)
@click.argument("number", type=int)
@click.argument("lock", type=int)
@with_options
def run_job(options: Options, number: int, lock: int) -> int:
    """Resume the session of a queued job. LOCK is the descriptor that shows the server that this lives.

    \b
    reach-flow run-job 12 5
    """
    os.set_inheritable(lock, False)
    project = options.place.project()
    if (session := service.dispatching.session_of_job(project, number)) is None:
        return 0

    def complete(request: api.RunRequest) -> api.RunRequest:
        return structs.replace(api.request_to_resume(request), revives=False)

    for result, code in asyncio.run(_attend_all(options, [{"session": session}], complete, False)):
        service.dispatching.finish_job(project, number, result)
        return code
    return 0


COMMANDS = (serve, run_job)
