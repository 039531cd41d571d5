"""What a workflow needs from the machine, as far as its text shows."""

import re
from collections.abc import Iterator
from contextlib import suppress

from reach_flow.core.errors import StepError
from reach_flow.core.values import Spliced
from reach_flow.workflow.definition import Late, Leaf, Workflow
lazy from reach_flow.models.naming import find_model, with_fallbacks

_FIRST_WORD = re.compile(r"\s*([A-Za-z][\w.+-]*)(?=[ \t]+[^\s(]|[ \t]*\n|$)")
_SHELL_WORDS = """alias case cd command declare eval exec exit export for function getopts if let local
    mapfile pushd read readonly return select set shift shopt source time trap type typeset ulimit umask
    unset until wait while"""
_KEY_OF_PROVIDER = {"together_ai": "TOGETHERAI_API_KEY"}
_WITH_A_KEY = "anthropic dashscope deepseek gemini groq mistral moonshot openai openrouter together_ai xai"


def leaves_of(workflow: Workflow) -> Iterator[Leaf]:
    """Also those of the workflows that it calls."""
    for step in (*workflow.block.steps, *(workflow.hooks.steps if workflow.hooks else ())):
        yield from (plain.body for plain in step.plain_steps() if isinstance(plain.body, Leaf))


def model_keys(workflow: Workflow) -> set[str]:
    """The variables with the keys of the default model, and of those that steps without templates name."""
    keys = set()
    for leaf in leaves_of(workflow):
        if leaf.kind.calls_model or leaf.name == "agent":
            name = getattr(leaf.settings, "model", None)
            with suppress(StepError):
                for model in with_fallbacks(find_model(name, workflow.settings), workflow.settings):
                    provider = model.model.partition("/")[0]
                    if model.api_key_env:
                        keys.add(model.api_key_env)
                    elif not model.api_base and provider in _WITH_A_KEY.split():
                        keys.add(_KEY_OF_PROVIDER.get(provider, f"{provider.upper()}_API_KEY"))
    return keys


def programs(workflow: Workflow) -> set[str]:
    """The one that each `run` step without templates starts with, if it is looked for on PATH."""
    found: set[str] = set()
    for leaf in leaves_of(workflow):
        if leaf.name != "run" or isinstance(leaf.settings, Late):
            continue
        script, shell = getattr(leaf.settings, "script", None), getattr(leaf.settings, "shell", None)
        first = script[0] if isinstance(script, list) and script else script
        if isinstance(first, Spliced) and not (shell or workflow.settings.shell):
            found.update(word[1] for word in [_FIRST_WORD.match(first.literals[0])] if word)
    return found.difference(_SHELL_WORDS.split())
