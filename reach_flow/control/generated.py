"""What the workflows that are written for the user share. They run as any other."""

import os
from collections.abc import Sequence

from msgspec import Struct, structs

from reach_flow.control.opening import check_session_id, fresh_id, peek
from reach_flow.control.requests import Place, RunRequest
from reach_flow.core.errors import UsageError
from reach_flow.core.values import Json, as_text, pretty
from reach_flow.steps.registry import Kinds
from reach_flow.store.database import Database
from reach_flow.store.sessions import Hold
from reach_flow.system.replacing import replace_content
from reach_flow.templates.template import is_template
from reach_flow.workflow.loader import load_workflow
from reach_flow.workflow.project import Project


class Access(Struct, frozen=True):
    """Paths start at the caller's folder."""

    read: Sequence[str] = ()
    write: Sequence[str] = ()
    hosts: Sequence[str] = ()
    commands: Sequence[str] = ()

    def as_allow(self) -> dict[str, Json]:
        paths = {"read": self.read, "write": self.write}
        allow = {key: [os.path.abspath(os.path.expanduser(path)) for path in paths[key]] for key in paths}
        allow |= {"hosts": list(self.hosts), "commands": list(self.commands)}
        return {key: literal(values) for key, values in allow.items() if values}


def saved(workflow: Json, request: RunRequest, project: Project) -> RunRequest:
    """Beside the database, where no agent can rewrite its own permissions."""
    session_id = request.session or fresh_id(workflow.get("name", "tools"))
    check_session_id(session_id)
    path = project.state / "generated" / f"{session_id}.yaml"
    known = peek(request, project)
    with Database(project.database) as database, Hold(database, session_id), database.explaining():
        path.parent.mkdir(0o700, exist_ok=True)
        before = path.read_bytes() if path.exists() else None
        replace_content(path, pretty(workflow))
        try:
            load_workflow(path, project, Kinds(), request.model or (known.model if known else None))
        except UsageError:
            # What is refused must not take the place of what the session has.
            path.unlink() if before is None else replace_content(path, before)
            raise
    return structs.replace(
        request, workflow=path, session=session_id, place=Place(project.root, project.state)
    )


def literal(value: Json) -> Json:
    """Text that is no template, whatever it holds."""
    if isinstance(value, list):
        return [literal(element) for element in value]
    return f"{{{{ {as_text([value])[1:-1]} }}}}" if is_template(value) else value
