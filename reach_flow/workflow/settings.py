"""`defaults`, `models`, `tools` and `budget` from every layer, weakest first."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from reach_flow.core.errors import StepError, UsageError
from reach_flow.core.settings import Budget, ModelEntry, Price, Settings
from reach_flow.core.source import Fault
from reach_flow.core.units import parse_rate
from reach_flow.core.values import brief
from reach_flow.formats.yaml_tree import Node
from reach_flow.templates.lookup import Variables
from reach_flow.workflow.compiler import Compiler
from reach_flow.workflow.definition import render
from reach_flow.workflow.policy import one_of, parse_retry, parse_timeout
from reach_flow.workflow.project import SETTINGS_FILE, Project
from reach_flow.workflow.reader import Reader
from reach_flow.workflow.tool_loader import read_tool_entries
from reach_flow.workflow.visibility import Visibility

SETTINGS_KEYS = ("defaults", "models", "tools", "budget")


def _typed(annotation: Any) -> Callable[[Any], Any]:
    return lambda value: msgspec.convert(value, annotation)


def _amount(value: Any, kind: type[float]) -> float | None:
    if value is None:
        return None
    if not re.fullmatch(r"\d+(\.\d+)?(e-?\d\d?)?", str(value)) or kind(float(value)) != float(value):
        raise ValueError(f"{brief(value)} is not {'a whole' if kind is int else 'a'} number of 0 or more")
    return kind(float(value))


def _variable_name(value: Any) -> str | None:
    """A key given in its place would be printed and stored, as the name of a variable that is not set."""
    name: str | None = msgspec.convert(value, str | None)
    if name and (
        not name.isidentifier() or (not name.isupper() and re.search(r"(?=[^\W_]*\d)[^\W_]{24}", name))
    ):
        raise ValueError("it takes a variable's name, such as MY_KEY; put the key in .env as MY_KEY=...")
    return name


def _with_budget(settings: Settings, given: dict[str, Any]) -> Settings:
    per = given.get("per") or "session"
    budget = structs.replace(settings.budgets.get(per, Budget(per)), **given)
    budgets = {key: each for key, each in (settings.budgets | {per: budget}).items() if each != Budget(key)}
    return structs.replace(settings, budgets=budgets)


DEFAULTS_KEYS = {
    "model": _typed(str),
    "retry": parse_retry,
    "timeout": parse_timeout,
    "shell": _typed(str | list[str]),
}
MODEL_KEYS = {
    "model": _typed(str),
    "api_base": _typed(str | None),
    "api_key_env": _variable_name,
    "price": _typed(Price),
    "rate_limit": parse_rate,
    "fallback": lambda value: msgspec.convert([value] if isinstance(value, str) else value, tuple[str, ...]),
}
BUDGET_KEYS: dict[str, Callable[[Any], Any]] = {
    "usd": lambda value: _amount(value, float),
    "tokens": lambda value: _amount(value, int),
    "per": one_of("session", "day"),
}


def settings_from_files(project: Project, faults: list[Fault]) -> Settings:
    user_folder = project.environment.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    settings = Settings()
    for path in (
        Path("/etc/reach-flow/config.yaml"),
        Path(user_folder, "reach-flow/config.yaml"),
        project.root / SETTINGS_FILE,
    ):
        if os.path.isfile(path):
            reader = Reader(path, faults)
            keys = reader.mapping(reader.root, "a settings file", SETTINGS_KEYS)
            settings = with_layer(settings, reader, keys, project.environment)
    return settings


def with_layer(
    weaker: Settings, reader: Reader, keys: Mapping[str, Node], environment: Mapping[str, str]
) -> Settings:
    compiler = Compiler(reader, Visibility({"env"}))
    scope = {"env": Variables(environment)}

    def read(node: Node | None, what: str, parsers: Mapping[str, Callable[[Any], Any]]) -> dict[str, Any]:
        values = {}
        for key, setting in reader.mapping(node, what, parsers).items():
            faults = len(reader.faults)
            value = compiler.value(setting)
            try:
                if len(reader.faults) == faults:
                    values[key] = reader.parsed(setting, f"`{key}`", parsers[key], render(value, scope))
            except StepError as error:
                reader.fault(setting, error.message, error.fix)
        return values

    models = dict(weaker.models)
    for name, node in reader.mapping(keys.get("models"), "`models`").items():
        given = {"model": node.text} if node.text else read(node, f'the model "{name}"', MODEL_KEYS)
        models[name] = structs.replace(models.get(name, ModelEntry(name)), **given)
    if budget := read(keys.get("budget"), "`budget`", BUDGET_KEYS):
        if budget.keys() == {"per"}:
            reader.fault(keys["budget"], "this `budget` limits nothing", "add `usd` or `tokens`")
        weaker = _with_budget(weaker, budget)
    return structs.replace(
        weaker,
        models=models,
        tools=weaker.tools | read_tool_entries(reader, keys.get("tools")),
        **read(keys.get("defaults"), "`defaults`", DEFAULTS_KEYS),
    )


def with_overrides(settings: Settings, environment: Mapping[str, str], model: str | None) -> Settings:
    """`REACH_FLOW_*` variables, then flags."""
    settings = structs.replace(settings, **_from_variables(environment, "REACH_FLOW_", DEFAULTS_KEYS))
    if budget := _from_variables(environment, "REACH_FLOW_BUDGET_", BUDGET_KEYS):
        settings = _with_budget(settings, budget)
    return structs.replace(settings, model=model) if model else settings


def _from_variables(
    environment: Mapping[str, str], prefix: str, parsers: Mapping[str, Callable[[Any], Any]]
) -> dict[str, Any]:
    values = {}
    for key, parse in parsers.items():
        try:
            if text := environment.get(variable := prefix + key.upper()):
                values[key] = parse(text)
        except ValueError as error:
            raise UsageError(f"{variable}: {error}", fix="correct or unset that variable") from None
    return values
