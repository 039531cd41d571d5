"""A workflow or a tool, handed to LangChain."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

lazy from langchain_core.tools import StructuredTool, ToolException

from reach_flow import api
from reach_flow.core.errors import UsageError
from reach_flow.core.values import as_text
from reach_flow.library.arguments import checked
from reach_flow.library.runs import AnyPath, Where, as_data, place_of, workflow_path
from reach_flow.library.threads import Work, awaiting, blocking

# Not lazy: `checked` reads the hints, and LangChain need not be installed until the call.
if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


@checked
def as_langchain_tool(
    name: AnyPath, *, allow: Mapping[str, Sequence[str]] | None = None, **where: Unpack[Where]
) -> BaseTool:
    """`name` is a workflow file, or one of the project's tools. `allow` is for a built-in one.

    A call that failed or waited goes on from there when it is made again with the same arguments.
    """
    place = place_of(where)
    is_workflow = str(name).endswith((".yaml", ".yml"))
    described, request_for = (
        _workflow(workflow_path(name, place), place) if is_workflow else _tool(str(name), place, allow or {})
    )

    def work(arguments: dict[str, Any]) -> Work[str]:
        async def call(listener: Any, stopper: api.Stopper) -> str:
            try:
                result = await api.run_session(request_for(as_data(arguments)), listener, stopper)
            except UsageError as error:
                raise ToolException(error.message) from None
            if result.status != "succeeded":
                cause = result.error or "; ".join(each["reason"] for each in result.waiting)
                raise ToolException(f"the session {result.session} is {result.status}: {cause}")
            return as_text(result.output)

        return call

    async def call_later(**arguments: Any) -> str:
        return await awaiting(work(arguments))

    return StructuredTool(
        name=re.sub(r"[^A-Za-z0-9_-]", "_", described["name"]),
        description=described["description"] or described["name"],
        args_schema=described["parameters"],
        func=lambda **arguments: blocking(work(arguments)),
        coroutine=call_later,
        handle_tool_error=True,
    )


def _workflow(path: Path, place: api.Place) -> tuple[dict[str, Any], Callable[[Any], api.RunRequest]]:
    described = api.describe_workflow(path, place)
    return described | {"parameters": described["inputs"]}, lambda inputs: api.RunRequest(
        workflow=path, place=place, inputs=inputs, is_direct=True
    )


def _tool(
    name: str, place: api.Place, allow: Mapping[str, Sequence[str]]
) -> tuple[dict[str, Any], Callable[[Any], api.RunRequest]]:
    described, *others = blocking(lambda listener, stopper: api.describe_tools(place, name))
    if described["error"] or others:
        raise UsageError(
            described["error"] or f"{name} is a server", fix=f"name one tool, such as {described['name']}"
        )
    request, access = api.RunRequest(workflow=Path(), place=place), api.Access(**allow)
    return described, lambda arguments: api.request_to_call(name, arguments, access, request)
