"""From the name that a user wrote to the model that it means."""

from importlib.util import find_spec
from pathlib import Path

from reach_flow.core.errors import StepError
from reach_flow.core.names import nearest, suggest
from reach_flow.core.settings import ModelEntry, Settings
from reach_flow.core.values import encode


def find_model(name: str | None, settings: Settings) -> ModelEntry:
    """An entry of `models` or a litellm name; None means the default."""
    name = name or settings.model
    if not name:
        raise StepError(
            "no model is set",
            fix="pass --model, or set `defaults: {model: openai/gpt-4o-mini}` in reach-flow.yaml "
            "or the workflow, or give the step a `model`",
            permanent=True,
        )
    return settings.models.get(name) or ModelEntry(name)


def check_model_name(name: str | None, settings: Settings) -> None:
    """Like `find_model`, and also refuses what looks like a mistyped entry."""
    find_model(name, settings)
    name = name or settings.model or ""
    if name in settings.models or "/" in name:
        return
    if nearest(name, settings.models) and not _litellm_lists(name):
        raise StepError(f'unknown model "{name}"', fix=suggest(name, settings.models, "models"))


def _litellm_lists(name: str) -> bool:
    """Looks in its table of models, as importing it takes seconds."""
    package = find_spec("litellm")
    if package is None or package.origin is None:
        return False
    table = Path(package.origin).with_name("model_prices_and_context_window_backup.json")
    return table.exists() and encode(name) + b":" in table.read_bytes()
