"""The `undo` command."""

import click

from reach_flow.cli.completion import session_names
from reach_flow.cli.options import Options, with_options
lazy from reach_flow import api
lazy from reach_flow.cli.printing import print_json, say


@click.command()
@click.argument("session", shell_complete=session_names)
@click.option("--force", is_flag=True, help="Also files that were changed afterwards.")
@with_options
def undo(options: Options, session: str, force: bool) -> int:
    """Put back what a session's file tools changed or deleted, and remove what they made.

    \b
    reach-flow undo tidy-up
    """
    with api.read_session(options.place, session) as reader:
        undone = api.undo(reader, force)
    if options.json:
        print_json(
            {"session": session, "restored": undone.restored, "removed": undone.removed, "kept": undone.kept}
        )
    if not options.quiet:
        lines = [f"restored {path}" for path in undone.restored] + [
            f"removed {path}" for path in undone.removed
        ]
        for line in lines or ["nothing was undone"]:
            say(line)
    for path in undone.kept:
        say(f"kept {path}: it was changed afterwards")
    if undone.kept:
        say(
            "move these away first"
            if force
            else f"to discard those changes: {options.command('undo', session)} --force"
        )
    return 1 if undone.kept else 0


COMMANDS = (undo,)
