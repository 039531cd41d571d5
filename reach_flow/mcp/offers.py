"""What the server offers, and how a call of each becomes a request to run."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from reach_flow import api
from reach_flow.control.catalog import workflow_files
from reach_flow.control.exposure import exposed_path, not_exposed
from reach_flow.core.errors import ReachFlowError, UsageError
from reach_flow.core.names import suggest
from reach_flow.core.values import Json, as_text

STATUS_TOOL = "session_status"
_SESSION = {
    "type": "string",
    "description": "The session of an earlier result, to go on from there. Leave it out for new work.",
}
_ALLOWED_BY = {
    **dict.fromkeys(("read_file", "list_files", "search_files"), ("read", "write")),
    **dict.fromkeys(("write_file", "edit_file", "append_file", "delete_file"), ("write",)),
    "http": ("hosts",),
    "shell": ("commands",),
    "sql": ("read", "write", "hosts"),
}


class Offer(Struct):
    name: str
    description: str
    parameters: dict[str, Any]
    path_inputs: list[str]
    workflow: Path | None = None
    error: ReachFlowError | None = None

    @property
    def session_argument(self) -> str:
        name = "session"
        while name in self.parameters.get("properties", {}):
            name = f"reach_flow_{name}"
        return name

    @property
    def schema(self) -> dict[str, Any]:
        properties = self.parameters.get("properties", {}) | {self.session_argument: _SESSION}
        return self.parameters | {"type": "object", "properties": properties}


class Offers:
    def __init__(self, place: api.Place, access: api.Access, warn: Callable[[str], None]) -> None:
        project = self._project = place.project()
        self.place = api.Place(project.root, project.state)
        self._access = access
        self._warn = warn
        self._tools: dict[str, Offer] = {}

    async def all(self) -> dict[str, Offer]:
        self._tools = await self._find_tools()
        workflows = await asyncio.to_thread(lambda: [self._workflow(path) for path in self._files().values()])
        offers = {offer.name: offer for offer in workflows}
        for name in offers.keys() & self._tools.keys():
            self._warn(f"the tool {name} is not offered: a workflow has its name")
        offers = self._tools | offers
        if offers.pop(STATUS_TOOL, None):
            self._warn(f"your {STATUS_TOOL} is not offered: the server has a tool of that name")
        return offers

    async def named(self, name: str) -> Offer:
        if path := self._files().get(name):
            return await asyncio.to_thread(self._workflow, path)
        # Finding tools starts their servers, so the last listing serves while it can.
        offers = self._tools if name in self._tools else await self.all()
        if name not in offers:
            raise UsageError(f'unknown tool "{name}"', fix=suggest(name, offers, "tools"))
        return offers[name]

    def request(self, offer: Offer, arguments: dict[str, Json]) -> api.RunRequest:
        if offer.error:
            raise offer.error
        inputs = dict(arguments)
        session = inputs.pop(offer.session_argument, None)
        session = None if session in (None, "") else as_text(session)
        for name in offer.path_inputs:
            if inputs.get(name) not in (None, "") and not isinstance(inputs[name], list | dict):
                inputs[name] = self._inside_root(name, as_text(inputs[name]))
        if offer.workflow:
            # A null means "not given", as it does for a tool.
            inputs = {name: value for name, value in inputs.items() if value is not None}
            return api.RunRequest(
                workflow=offer.workflow, place=self.place, session=session, inputs=inputs, is_direct=True
            )
        if session:
            self._check_is_tool_call(session)
        request = api.RunRequest(workflow=Path(), place=self.place, session=session)
        return api.request_to_call(offer.name, inputs, self._access, request)

    def _check_is_tool_call(self, session: str) -> None:
        """A call would replace the file that a conversation is kept in."""
        try:
            with api.read_session(self.place, session) as reader:
                workflow = reader.session.workflow
        except UsageError:
            return
        if workflow != "tool":
            raise UsageError(f'the session "{session}" belongs to "{workflow}"', fix="use another session")

    def _inside_root(self, name: str, given: str) -> str:
        root = self._project.root
        if "\0" in given or not (path := exposed_path(root, self._project.state, os.path.expanduser(given))):
            raise not_exposed(name)
        return str(root / path.relative_to(root.resolve()))

    def _files(self) -> dict[str, Path]:
        # Reversed, so that .yaml wins over .yml.
        return {path.stem: path for path in reversed(workflow_files(self._project))}

    def _workflow(self, path: Path) -> Offer:
        try:
            row = api.describe_workflow(path, self.place)
        except ReachFlowError as error:
            return Offer(path.stem, f"This workflow does not load: {error.message}", {}, [], path, error)
        description = row["description"] or f"Runs the workflow {path.stem}."
        return Offer(path.stem, description, row["inputs"], row["path_inputs"], path)

    async def _find_tools(self) -> dict[str, Offer]:
        try:
            rows = await api.describe_tools(self.place)
        except ReachFlowError as error:
            self._warn(f"no tools are offered: {error.message}")
            return {}
        tools, paths = {}, api.path_parameters(self.place)
        for row in filter(self._is_offered, rows):
            if row["error"]:
                self._warn(f"the tool {row['name']} is not offered: {row['error']}")
            else:
                name = row["name"]
                tools[name] = Offer(name, row["description"], row["parameters"], paths.get(name, []))
        return tools

    def _is_offered(self, row: dict[str, Any]) -> bool:
        if row["source"] == "built in":
            return any(getattr(self._access, kind) for kind in _ALLOWED_BY.get(row["name"], ()))
        return row["source"] != api.AGENTS_ONLY and not row["source"].startswith("package ")
