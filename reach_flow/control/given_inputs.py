"""The inputs that a run was given, from all the places that they can come from."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from reach_flow.control.reading import SessionReader
from reach_flow.control.requests import RunRequest
from reach_flow.core.errors import StepError, UsageError, WorkflowError
from reach_flow.core.secrets import Secrets
from reach_flow.core.source import Fault
from reach_flow.core.values import Json
from reach_flow.workflow.definition import Workflow
from reach_flow.workflow.inputs import Input
from reach_flow.workflow.project import Project
from reach_flow.workflow.reader import Reader


def given_inputs(
    request: RunRequest, workflow: Workflow, project: Project, secrets: Secrets
) -> dict[str, Json]:
    """Weakest first: the inputs file, other sessions, single values."""
    given: dict[str, Json] = {}
    if request.inputs_file:
        given |= paths_from_root(_read_file(request.inputs_file, workflow), workflow.inputs, project.root)
    given |= _from_sessions(request.inputs_from, project, secrets)
    given |= paths_from_root(request.inputs, workflow.inputs, project.root)
    for name, value in given.items():
        try:
            secrets.seal([name, value])
        except UnicodeEncodeError:
            raise UsageError(
                f"the input {name!r} is not valid UTF-8", fix="check the terminal's encoding"
            ) from None
        # Typed now, so that `-i n=1` and `n: 1` in a file are stored alike. `bind_inputs` reports faults.
        with suppress(KeyError, ValueError):
            given[name] = workflow.inputs[name].typed(value)
    return given


def _read_file(path: Path, workflow: Workflow) -> dict[str, Json]:
    faults: list[Fault] = []
    reader = Reader(path, faults)
    nodes = reader.mapping(reader.root, "an inputs file", workflow.inputs)
    if faults:
        raise WorkflowError(faults)
    return {name: workflow.inputs[name].as_written(node) for name, node in nodes.items()}


def paths_from_root(
    values: dict[str, Json], declared: Mapping[str, Input], root: Path
) -> Iterator[tuple[str, Json]]:
    for name, value in values.items():
        spec = declared.get(name)
        if spec and spec.type == "path" and isinstance(value, str | Path) and value:
            value = os.path.abspath(os.path.expanduser(value))
            value = "." if value == str(root) else value.removeprefix(os.path.join(root, ""))
        yield name, value


def _from_sessions(sources: dict[str, str], project: Project, secrets: Secrets) -> Iterator[tuple[str, Json]]:
    for name, source in sources.items():
        session_id, _, step = source.partition("/")
        with SessionReader(project, session_id) as reader:
            try:
                yield name, secrets.unseal(reader.sealed_output(step))
            except StepError as error:
                raise UsageError(f"--input-from {name}: {error.message}", fix=error.fix) from None
