"""Writes reference.md from the step kinds, the loader's tables and the commands.

python docs/make_reference.py
"""

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import click
from msgspec import NODEFAULT, UNSET, Struct, UnsetType, json, structs

from reach_flow.cli.main import cli
from reach_flow.core.hints import arms_of
from reach_flow.core.kind import StepKind
from reach_flow.core.values import Spliced
from reach_flow.steps.registry import Kinds
from reach_flow.workflow import inputs, policy, step_loader, tool_loader
from reach_flow.workflow.file_schema import workflow_schema
from reach_flow.workflow.leaf_loader import fields_of

PAGE = Path(__file__).with_name("reference.md")
_WORDS = {str: "text", Spliced: "text", int: "integer", float: "number", bool: "boolean", dict: "mapping"}
_INTRODUCTION = """\
# Reference

Every key, setting and option. [Workflows](workflows.md) and [Commands](commands.md) say what they mean.
`python docs/make_reference.py` writes this page from the code."""


def reference() -> str:
    return "\n\n".join([_INTRODUCTION, *_keys(), *_kinds(), *_commands()]) + "\n"


def commands_of(group: click.Group, path: str = "reach-flow") -> Iterator[tuple[str, click.Command]]:
    """All that `--help` lists, at any depth."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if command and not command.hidden:
            yield f"{path} {name}", command
            if isinstance(command, click.Group):
                yield from commands_of(command, f"{path} {name}")


def _keys() -> Iterator[str]:
    top: Any = workflow_schema({})["properties"]
    places = {
        "the file": top,
        "an entry of `inputs`": inputs.INPUT_KEYS,
        "an entry of `models`": top["models"]["additionalProperties"]["properties"],
        "an entry of `tools`, beside a step's": tool_loader.TOOL_KEYS,
        **{f"`{key}`": value["properties"] for key, value in top.items() if "properties" in value},
        "any step": step_loader.COMMON_KEYS,
        "`retry`": policy.RETRY_KEYS,
    }
    yield "## Keys"
    yield _table(("in", "keys"), ((place, _names(keys)) for place, keys in places.items()))
    yield f"An input's `type` is one of {_names(inputs.INPUT_TYPES)}."


def _kinds() -> Iterator[str]:
    yield "## Step kinds"
    yield "`steps` and `workflow` hold other steps: see [Workflows](workflows.md#step-kinds)."
    for name, kind in Kinds().items():
        yield f"### `{name}` step"
        yield _summary(kind.__doc__)
        yield _table(("setting", "type", "default", "written"), _settings(name, kind))
        if kind.extras:
            yield f"Later steps can also read {_names(kind.extras)}."


def _settings(name: str, kind: type[StepKind]) -> Iterator[tuple[str, ...]]:
    defaults = {field.encode_name: field.default for field in structs.fields(kind)}
    for key, field in fields_of(kind).items():
        default = defaults[key]
        shown = "" if default in (NODEFAULT, UNSET, None, "", ()) else f"`{json.encode(default).decode()}`"
        place = f"beside `{name}`" if key in kind.beside else f"under `{name}`"
        if key == kind.shorthand:
            place = f"as `{name}: …`" if kind.always_shorthand else f"{place}, or as `{name}: …`"
        yield f"`{key}`", _type(field.annotation), "required" if field.required else shown, place


def _type(annotation: Any) -> str:
    arms = (arm for arm in arms_of(annotation) if arm not in (NoneType, UnsetType))
    return " or ".join(dict.fromkeys(map(_arm, arms)))


def _arm(annotation: Any) -> str:
    origin = get_origin(annotation)
    if origin is Literal:
        return _names(get_args(annotation))
    if (origin or annotation) in (list, tuple):
        return "list"
    if word := _WORDS.get(origin or annotation):
        return word
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        return "`{" + ", ".join(field.encode_name for field in structs.fields(annotation)) + "}`"
    return "any"


def _commands() -> Iterator[str]:
    yield "## Commands"
    yield "Every command takes these, before or after its name:"
    shared = [parameter for parameter in cli.params if parameter.name != "version"]
    yield _options(shared, click.Context(cli))
    for path, command in commands_of(cli):
        context = click.Context(command)
        yield f"### `{path}`"
        yield _summary(command.help)
        yield f"Usage: `{' '.join([path, *command.collect_usage_pieces(context)])}`"
        options = (parameter for parameter in command.params if isinstance(parameter, click.Option))
        if own := [option for option in options if option.opts not in [other.opts for other in shared]]:
            yield _options(own, context)


def _options(parameters: Iterable[click.Parameter], context: click.Context) -> str:
    records = filter(None, (parameter.get_help_record(context) for parameter in parameters))
    return _table(("option", "meaning"), ((f"`{flags}`", text) for flags, text in records))


def _summary(text: str | None) -> str:
    return " ".join(inspect.cleandoc(text or "").split("\n\n")[0].split())


def _names(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = (header, ("---",) * len(header), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
