"""From the name that a user wrote to the model that it means."""

from reach_flow.core.errors import StepError
from reach_flow.core.names import nearest, suggest
from reach_flow.core.settings import ModelEntry, Settings
from reach_flow.models.prices import is_listed, price_of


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


def with_fallbacks(first: ModelEntry, settings: Settings) -> list[ModelEntry]:
    """Each model once: the first, its fallbacks in order, and then theirs."""
    models = [first]
    for model in models:
        for name in model.fallback:
            if (fallback := find_model(name, settings)) not in models:
                models.append(fallback)
    return models


def check_model(name: str | None, settings: Settings) -> None:
    """Like `find_model`, and also refuses mistyped names and models whose cost a budget cannot count."""
    models = with_fallbacks(find_model(name, settings), settings)
    name = name or settings.model or ""
    if nearest(name, settings.models) and not _is_known(name, settings):
        raise StepError(f'unknown model "{name}"', fix=suggest(name, settings.models, "models"))
    for model in models:
        for fallback in model.fallback:
            if not _is_known(fallback, settings):
                message = f'unknown model "{fallback}" in the `fallback` of {model.model}'
                raise StepError(message, fix=suggest(fallback, settings.models, "models"))
    if settings.limits_usd:
        for model in models:
            check_priced(model)


def check_priced(model: ModelEntry) -> None:
    if price_of(model) is None:
        raise StepError(
            f"{model.model} has no known price, so a `usd` budget cannot count it",
            fix="add `price: {input: 0.5, output: 2}`, in USD per million tokens, to its entry of `models`; "
            "a free model has `price: {input: 0, output: 0}`",
            fatal=True,
        )


def _is_known(name: str, settings: Settings) -> bool:
    return name in settings.models or "/" in name or is_listed(name)
