"""`mcp`."""

from typing import Any
lazy import asyncio
lazy from importlib.util import find_spec

import click

from reach_flow.cli.agents import access_from, access_options
from reach_flow.cli.options import Options, with_options
lazy from reach_flow.core.errors import UsageError, how_to_install
lazy from reach_flow.mcp.server import serve


@click.command()
@access_options
@with_options
def mcp(options: Options, **settings: Any) -> None:
    """Offer the project's workflows and tools to an MCP client, on stdin and stdout.

    Built-in tools are offered only as far as the --allow flags reach.

    \b
    reach-flow mcp -C ~/jobs
    """
    # Not even an error may reach stdout.
    options.json = False
    if find_spec("mcp") is None:
        raise UsageError("the MCP server needs the `mcp` extra", fix=how_to_install("mcp"))
    # The person who approves is in some other folder.
    project = options.place.project()
    options.root, options.state = project.root, options.state and project.state
    asyncio.run(serve(options.place, access_from(settings), options.command))


COMMANDS = (mcp,)
