"""The built-in tools that read, list and search files."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from reach_flow.core.errors import StepError
from reach_flow.core.kind import StepContext
from reach_flow.core.values import Json, as_text
from reach_flow.formats.catalog import format_for
from reach_flow.steps.read import Read
from reach_flow.system.access import Access, Level, Rule
from reach_flow.system.globbing import is_glob
from reach_flow.tools.action import PATH, Action, count, flag, parameters, text
from reach_flow.tools.matching import matching_lines
from reach_flow.tools.permissions import Grant
from reach_flow.tools.tool import Call, Footprint, Tool, as_step

_MOST_FILES = 2000
_MOST_MATCHES = 200
_BATCH_CHARACTERS = 2_000_000
_FOLDER = text("A folder, from the project root. Default: all that may be read.")
_GLOB = text("Only files that match, such as *.py.")


def read_file(grant: Grant) -> Tool:
    async def work(given: dict[str, Json], ctx: StepContext) -> Json:
        path = grant.checked(given["path"], Level.READ)
        # The reader's own message would suggest names from folders that may not be listed.
        if not os.path.exists(path):
            raise StepError(f"{given['path']} does not exist")
        whole = await _text_of(grant.access.shown(str(path)), ctx, given)
        if "start_line" not in given and "end_line" not in given:
            return whole
        lines = re.findall(r"[^\n]*\n|[^\n]+", whole)
        start, end = int(given.get("start_line", 1)), int(given.get("end_line", len(lines)))
        if start > min(end, len(lines)):
            raise StepError(f"{given['path']} has {len(lines)} lines, and none in that range")
        return "".join(lines[start - 1 : end])

    options = {
        "start_line": count("The first line, counted from 1."),
        "end_line": count("The last line, included."),
        "encoding": text("Only if the detected one is wrong."),
        "sheet": text("Of a workbook."),
        "raw": flag("Give HTML as its source."),
    }
    description = "Read a file as text: a workbook as one row a line, PDF and HTML as their text."
    return _tool(grant, "read_file", description, parameters({"path": PATH}, options), work)


def list_files(grant: Grant) -> Tool:
    async def work(given: dict[str, Json], ctx: StepContext) -> Json:
        files = await asyncio.to_thread(_files, grant, given.get("path"), given.get("pattern"))
        more = [f"({len(files) - _MOST_FILES} more; narrow `path` or `pattern`)"] * (len(files) > _MOST_FILES)
        return "\n".join(files[:_MOST_FILES] + more) or "no files"

    schema = parameters({}, {"path": _FOLDER, "pattern": _GLOB})
    return _tool(grant, "list_files", "List the files in a folder and its subfolders.", schema, work)


def search_files(grant: Grant) -> Tool:
    async def work(given: dict[str, Json], ctx: StepContext) -> Json:
        flags = re.IGNORECASE if given.get("ignore_case") else 0
        names = await asyncio.to_thread(_files, grant, given.get("path"), given.get("glob"))
        found: list[str] = []
        batch: dict[str, str] = {}
        unread = size = 0
        for name in names:
            await ctx.sleep(0)
            try:
                batch[name] = await _text_of(name, ctx, {})
            except StepError:
                unread += 1
                continue
            size += len(batch[name])
            if size > _BATCH_CHARACTERS:
                found += await matching_lines(given["pattern"], flags, batch, _MOST_MATCHES + 1)
                batch, size = {}, 0
            if len(found) > _MOST_MATCHES:
                break
        found += await matching_lines(given["pattern"], flags, batch, _MOST_MATCHES + 1)
        if len(found) > _MOST_MATCHES:
            return "\n".join([*found[:_MOST_MATCHES], "(there are more; narrow the search)"])
        return "\n".join(
            (found or ["no matches"]) + [f"({unread} files are not readable text)"] * (unread > 0)
        )

    schema = parameters(
        {"pattern": text("A regular expression.")},
        {"path": _FOLDER, "glob": _GLOB, "ignore_case": flag("Default: false.")},
    )
    return _tool(grant, "search_files", "Find lines in files. Gives PATH:LINE: TEXT.", schema, work)


def _tool(
    grant: Grant,
    name: str,
    description: str,
    schema: Json,
    work: Callable[[dict[str, Json], StepContext], Awaitable[Json]],
) -> Tool:
    def prepare(given: dict[str, Json]) -> Call:
        step = as_step(Action(arguments=given, work=lambda ctx: work(given, ctx)))
        path = grant.resolved(given["path"]) if given.get("path") else "/"
        return Call(step, footprint=Footprint(path, changes=False))

    return Tool(name, f"{description} Allowed: {', '.join(grant.places(Level.READ))}", schema, prepare)


async def _text_of(name: str, ctx: StepContext, given: dict[str, Json]) -> str:
    file_format = format_for(name, None)
    if file_format not in ("xlsx", "pdf", "html") or given.get("raw"):
        file_format = "text"
    # `Read` would take a file called `~` for the home folder.
    path = f"./{name}" if name.startswith("~") else name
    read = Read(path=path, format=file_format, encoding=given.get("encoding"), sheet=given.get("sheet"))
    output = (await read.run(ctx)).output
    # Masked first: a part of a secret would not be, and a pattern could spell one out.
    return ctx.hide(output if isinstance(output, str) else "\n".join(map(as_text, output)))


def _files(grant: Grant, path: str | None, glob: str | None) -> list[str]:
    access = grant.access
    if path and is_glob(path) and not os.path.exists(grant.resolved(path)):
        path, glob = None, path
    start = grant.resolved(path) if path else "/"
    if path and not access.may_hold_allowed(start):
        raise grant.path_refusal(path, Level.READ)
    if not os.path.exists(start):
        raise StepError(f"{path} does not exist")
    files = list(_readable(access, start))
    if glob:
        folders = {access.root, start if path else access.root}
        rules = (
            [Rule(Path(each), glob) for each in folders] if "/" in glob else [Rule(Path("/"), f"**/{glob}")]
        )
        files = [file for file in files if any(rule.covers(file) for rule in rules)]
    return sorted(map(access.shown, files))


def _readable(access: Access, start: str) -> Iterator[str]:
    if os.path.isfile(start) and access.level(start):
        yield start
    for folder, folders, names in os.walk(start):
        folders[:] = [
            name for name in folders if name != ".git" and access.may_hold_allowed(os.path.join(folder, name))
        ]
        for name in names:
            file = os.path.join(folder, name)
            is_shown = access.level(file) and os.path.isfile(file) and name.isprintable()
            if is_shown and (not os.path.islink(file) or access.level(os.path.realpath(file))):
                yield file
