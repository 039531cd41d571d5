"""From a file to a `Workflow`, or to all of its faults at once."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from reach_flow.core import limits
from reach_flow.core.errors import UsageError, WorkflowError
from reach_flow.core.kind import StepKind
from reach_flow.core.secrets import guess_secrets
from reach_flow.core.settings import Settings
from reach_flow.core.source import Fault
from reach_flow.core.values import digest, encode
from reach_flow.formats.yaml_tree import Node
from reach_flow.templates.template import is_template
from reach_flow.workflow.compiler import Compiler
from reach_flow.workflow.definition import Block, Workflow
from reach_flow.workflow.inputs import read_inputs
from reach_flow.workflow.leaf_loader import LeafLoader
from reach_flow.workflow.policy import parse_timeout
from reach_flow.workflow.project import Project
from reach_flow.workflow.reader import Reader
from reach_flow.workflow.schedule import read_schedule
from reach_flow.workflow.settings import SETTINGS_KEYS, settings_from_files, with_layer, with_overrides
from reach_flow.workflow.shapes import TEXT, Shape
from reach_flow.workflow.step_loader import StepLoader
from reach_flow.workflow.visibility import BASE_NAMES, Visibility
from reach_flow.workflow.webhook import read_webhook

WORKFLOW_KEYS = (
    "name",
    "description",
    "inputs",
    "secrets",
    "env",
    *SETTINGS_KEYS,
    "schedule",
    "webhook",
    "timeout",
    "steps",
    "hooks",
    "outputs",
)


def load_workflow(
    path: Path, project: Project, kinds: Mapping[str, type[StepKind]], model: str | None
) -> Workflow:
    loader = _Loader(project, kinds, model)
    try:
        workflow = loader.load(path.resolve(), settings_from_files(project, loader.faults))
    except WorkflowError as error:
        raise WorkflowError(_in_order(error.faults)) from None
    if loader.faults:
        raise WorkflowError(_in_order(loader.faults))
    return workflow


def _in_order(faults: list[Fault]) -> list[Fault]:
    """By file and place, and once each: an alias or a file that is called twice repeats its faults."""

    def place(fault: Fault) -> tuple[str, int, str]:
        position = fault.position
        return (position.source.name, position.offset, fault.message) if position else ("", 0, fault.message)

    unique = {place(fault): fault for fault in faults}
    return [unique[key] for key in sorted(unique)]


class _Body:
    """The parts of a workflow that can name steps, and the workflows that they call."""

    def __init__(self) -> None:
        self.block = Block(())
        self.outputs: Any = None
        self.hooks: Block | None = None
        self.calls: list[Workflow] = []


class _Loader:
    def __init__(self, project: Project, kinds: Mapping[str, type[StepKind]], model: str | None) -> None:
        self.project = project
        self.kinds = kinds
        self.model = model
        self.faults: list[Fault] = []
        self.callers: list[Path] = []
        self.depth = 0
        self.called: dict[Path, list[tuple[Settings, Workflow]]] = {}

    def load(self, path: Path, inherited: Settings) -> Workflow:
        reader = Reader(path, self.faults)
        keys = reader.mapping(reader.root, "a workflow", WORKFLOW_KEYS)
        environment = self.project.environment
        layered = with_layer(inherited, reader, keys, environment)
        settings = with_overrides(layered, environment, self.model)
        inputs = read_inputs(reader, keys.get("inputs"))
        secrets = tuple(str(node.text) for node in reader.names(keys.get("secrets"), "`secrets`"))
        guessed = guess_secrets(environment, (entry.api_key_env for entry in settings.models.values()))
        visibility = Visibility(set(BASE_NAMES) - {"steps"}, inputs, {*secrets, *guessed})
        compiler = Compiler(reader, visibility)
        env = (
            compiler.value(keys["env"], Shape(entry=TEXT)) if reader.mapping(keys.get("env"), "`env`") else {}
        )
        body = self._body(path, compiler, keys, layered, settings)
        timeout = keys.get("timeout")
        return Workflow(
            name=reader.text(keys.get("name"), "`name`") or path.stem,
            path=path,
            inputs=inputs,
            secrets=secrets,
            env=env,
            settings=settings,
            timeout=reader.parsed(timeout, "`timeout`", parse_timeout, timeout.data()) if timeout else None,
            block=body.block,
            outputs=body.outputs,
            calls=tuple({id(called): called for called in body.calls}.values()),
            description=reader.text(keys.get("description"), "`description`") or "",
            hooks=body.hooks,
            schedule=read_schedule(reader, keys.get("schedule")),
            webhook=read_webhook(reader, keys.get("webhook"), inputs, secrets),
            uses_previous=any(each.path[0] == "previous" for each in visibility.references)
            or any(called.uses_previous for called in body.calls),
            version=digest(reader.source.text.encode() + encode(settings.budgets)),
        )

    def _body(
        self, path: Path, compiler: Compiler, keys: dict[str, Node], layered: Settings, settings: Settings
    ) -> _Body:
        """Called workflows inherit `layered`, which is `settings` before variables and flags."""
        reader, visibility, body = compiler.reader, compiler.visibility, _Body()
        if "steps" not in keys:
            if reader.root.key_starts is not None or reader.root.value is None:
                fix = "add `steps:` and, below it, `- {id: a, run: echo hi}`"
                reader.fault(reader.root, "a workflow needs `steps`", fix)
            return body

        def load_call(reader: Reader, node: Node) -> Workflow | None:
            called = self._load_call(reader, node, layered, len(visibility.levels))
            body.calls.extend([called] if called else [])
            return called

        self.callers.append(path)
        visibility.names.add("steps")
        visibility.all_ids = set(_step_ids(keys["steps"]))
        steps = StepLoader(compiler, LeafLoader(compiler, self.project.root, settings), self.kinds, load_call)
        # So that nothing else holds on to the steps' nodes.
        reader.root.value = keys
        body.block, level = steps.block(keys.pop("steps"))
        visibility.levels.append(level)
        body.outputs = compiler.value(keys["outputs"]) if "outputs" in keys else None
        body.hooks = steps.hooks(keys.get("hooks"))
        steps.tools.check_unused(reader)
        self.callers.pop()
        return body

    def _load_call(self, reader: Reader, node: Node, settings: Settings, depth: int) -> Workflow | None:
        name = reader.text(node, "`workflow`")
        if name is None:
            return None
        if "\0" in name:
            reader.fault(node, "a file's name cannot hold a NUL character")
            return None
        # Unlike `resolve`, this leaves a circle of links for the reader to report.
        path = Path(os.path.realpath(self.project.root / name))
        if is_template(name):
            reader.fault(
                node, "`workflow` takes a fixed path, so that it can be checked", "choose with `when`"
            )
        elif path in self.callers:
            circle = " -> ".join(caller.name for caller in [*self.callers[self.callers.index(path) :], path])
            reader.fault(node, f"a workflow cannot call itself: {circle}", "use `repeat` or `for_each`")
        elif self.depth + depth > limits.NESTING:
            reader.fault(node, f"more than the limit of {limits.NESTING} levels of nesting", "flatten it")
        else:
            return self._load_once(reader, node, path, settings, depth)
        return None

    def _load_once(
        self, reader: Reader, node: Node, path: Path, settings: Settings, depth: int
    ) -> Workflow | None:
        for earlier_settings, workflow in self.called.setdefault(path, []):
            if earlier_settings == settings:
                return workflow
        self.depth += depth
        try:
            workflow = self.load(path, settings)
        except WorkflowError as error:
            self.faults.extend(error.faults)
            return None
        except UsageError as error:
            reader.fault(node, error.message, f"paths start at the project root, {self.project.root}")
            return None
        finally:
            self.depth -= depth
        self.called[path].append((settings, workflow))
        return workflow


def _step_ids(steps: Node) -> Iterator[str]:
    for step in steps.value if isinstance(steps.value, list) else ():
        if step.key_starts is not None:
            if "id" in step.value:
                yield step.value["id"].text
            if "steps" in step.value:
                yield from _step_ids(step.value["steps"])
