"""A loop's items, and the keys that name them from run to run."""

from reach_flow.core import limits
from reach_flow.core.errors import StepError
from reach_flow.core.secrets import Secrets
from reach_flow.core.values import Json, as_text, brief, decode, digest, type_name
from reach_flow.templates.template import Scope
from reach_flow.workflow.conduct import missing_key
from reach_flow.workflow.definition import Loop, Step, render

_LONGEST_KEY = 120


def items_and_keys(step: Step, loop: Loop, scope: Scope, secrets: Secrets) -> tuple[list[Json], list[str]]:
    source = render(loop.items, scope)
    if not isinstance(source, list | dict):
        fixes = {
            str: "give the step that made it `parse: lines` or `parse: json`, or use `.split(...)`",
            type(None): "a skipped or failed step gives null: use `when`, or `(...) or []`",
        }
        message = f"`for_each` takes a list, not {type_name(source)}: {brief(secrets.hide(source))}"
        raise StepError(message, fix=fixes.get(type(source), "for numbers, use `range(n)`"), permanent=True)
    if len(source) > limits.ITEMS:
        message = f"{len(source):,} items are more than the limit of {limits.ITEMS:,} in a loop"
        raise StepError(message, fix="loop over `| chunks(1000)` instead", permanent=True)
    items = (
        source
        if isinstance(source, list)
        else [{"key": key, "value": value} for key, value in source.items()]
    )
    if error := missing_key(step, source):
        raise error
    if loop.key is None:
        return items, _numbered([key_text(element, secrets) for element in source])
    scope = dict(scope)
    keys: list[str] = []
    for scope["index"], scope[loop.name] in enumerate(items):
        key = render(loop.key, scope)
        if key is None:
            raise StepError(
                f"`key` is null for the item at index {len(keys)}", fix="give every item one", permanent=True
            )
        keys.append(key_text(key, secrets))
    if len(set(keys)) < len(keys):
        raise _duplicate(keys)
    return items, keys


def key_text(value: Json, secrets: Secrets) -> str:
    if not isinstance(value, list | dict):
        text = as_text(decode(secrets.neutral(value, shown=True)))
        if len(text) <= _LONGEST_KEY:
            # Cells often hold a tab or a full-width space, and their items must still be found by eye.
            return text if text.isprintable() else repr(text)[1:-1]
    return digest(secrets.neutral(value))


def _numbered(keys: list[str]) -> list[str]:
    taken = set(keys)
    if len(taken) < len(keys):
        repeats: dict[str, int] = {}
        for place, key in enumerate(keys):
            number = repeats[key] = repeats.get(key, 0) + 1
            while number > 1 and f"{key}#{number}" in taken:
                number = repeats[key] = number + 1
            keys[place] = f"{key}#{number}" if number > 1 else key
    return keys


def _duplicate(keys: list[str]) -> StepError:
    first: dict[str, int] = {}
    place, key = next((place, key) for place, key in enumerate(keys) if first.setdefault(key, place) != place)
    message = f'`key` must be unique, but the items at index {first[key]} and {place} both have "{key}"'
    return StepError(message, fix="correct the data, or build the key from more fields", permanent=True)
