"""The built-in tools that change a file."""

import asyncio
import os
from collections.abc import Callable

from reach_flow.core.errors import StepError
from reach_flow.core.kind import StepContext
from reach_flow.core.values import Json, brief
from reach_flow.formats.paths import expanded, file_error
from reach_flow.formats.text import byte_order_mark, decode_text, encode_text
from reach_flow.system.access import Level
from reach_flow.tools.action import PATH, Action, flag, parameters, text
from reach_flow.tools.permissions import Grant
from reach_flow.tools.tool import Call, Footprint, Tool, as_step
from reach_flow.tools.undo import ChangeLog

_PAST = {"write": "wrote", "edit": "edited", "append to": "appended to", "delete": "deleted"}


def write_file(grant: Grant) -> Tool:
    def revise(old: bytes | None, given: dict[str, Json]) -> bytes:
        return encode_text(given["content"], "utf-8", given["path"])

    schema = parameters({"path": PATH, "content": text("The whole text.")})
    return _tool(grant, "write", "Create or replace a text file, and its folders.", schema, revise)


def append_file(grant: Grant) -> Tool:
    def revise(old: bytes | None, given: dict[str, Json]) -> bytes:
        _, encoding, _ = _decoded(old or b"", given["path"])
        return (old or b"") + encode_text(given["content"], encoding, given["path"])

    schema = parameters({"path": PATH, "content": text("Added as it is, with no newline of its own.")})
    return _tool(grant, "append to", "Add text to the end of a file, or create it.", schema, revise)


def edit_file(grant: Grant) -> Tool:
    schema = parameters(
        {"path": PATH, "old": text("The exact text to replace."), "new": text("What to put there.")},
        {"replace_all": flag("Replace every occurrence.")},
    )
    return _tool(grant, "edit", "Replace text that occurs exactly once in a file.", schema, _edited)


def delete_file(grant: Grant) -> Tool:
    def revise(old: bytes | None, given: dict[str, Json]) -> None:
        if old is None:
            raise StepError(f"{given['path']} does not exist")
        if os.path.islink(grant.ctx.root / expanded(given["path"])):
            raise StepError(f"{given['path']} is a link, and only files can be deleted")

    return _tool(grant, "delete", "Delete one file.", parameters({"path": PATH}), revise)


def _tool(
    grant: Grant,
    verb: str,
    description: str,
    schema: Json,
    revise: Callable[[bytes | None, dict[str, Json]], bytes | None],
) -> Tool:
    deletes = verb == "delete"

    def prepare(given: dict[str, Json]) -> Call:
        path = given["path"]
        approved = grant.to_approve(path, deletes)

        async def work(ctx: StepContext) -> Json:
            token = ctx.remembered or os.urandom(8).hex()
            await ctx.remember(token)
            target = grant.checked_change(path, approved, deletes)
            log = ChangeLog(ctx.root, ctx.state, ctx.session_id)
            try:
                await asyncio.to_thread(
                    log.change, token, target, lambda old: revise(old, given), ctx.address
                )
            except OSError as error:
                raise file_error(verb, path, error) from None
            return f"{_PAST[verb]} {path}"

        details = "".join(f", {key} {brief(given[key])}" for key in sorted(given) if key != "path")
        question = approved and f"{verb.capitalize()} {approved}{details}?"
        step = as_step(Action(arguments=given, work=work, changes=True))
        return Call(step, approval=question, footprint=Footprint(grant.resolved(path), changes=True))

    description += f" Allowed: {', '.join(grant.places(Level.WRITE))}"
    return Tool(f"{verb.split()[0]}_file", description, schema, prepare)


def _decoded(content: bytes, name: str) -> tuple[str, str, bytes]:
    """The text, its encoding and its byte-order mark, all of which a change keeps."""
    mark, encoding = byte_order_mark(content)
    return *decode_text(content, encoding, name), mark


def _edited(content: bytes | None, given: dict[str, Json]) -> bytes:
    path, old, new = given["path"], given["old"], given["new"]
    if content is None:
        raise StepError(f"{path} does not exist")
    whole, encoding, mark = _decoded(content, path)
    # `read_file` shows plain line ends.
    if "\r\n" in whole and "\r" not in old + new and ("\n" not in old or old not in whole):
        old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
    times = whole.count(old) if old else 0
    if not times:
        raise StepError(f"`old` does not occur in {path}; read the file and copy the text exactly")
    if times > 1 and not given.get("replace_all"):
        raise StepError(f"`old` occurs {times} times in {path}; give more of the text, or set `replace_all`")
    return mark + encode_text(whole.replace(old, new), encoding, path)
