"""The built-in tool `shell`: a `run` step in the sandbox."""

import os
from fnmatch import fnmatchcase

from reach_flow.core.errors import StepError
from reach_flow.core.kind import StepContext
from reach_flow.core.values import Json, Spliced
from reach_flow.steps.run import Run
from reach_flow.steps.run_command import analyse
from reach_flow.steps.run_confinement import Confinement
from reach_flow.system.access import Level, is_within
from reach_flow.templates.shell.filling import words_of
from reach_flow.tools.action import Action, count, parameters, text
from reach_flow.tools.permissions import Grant, refusal
from reach_flow.tools.tool import Call, Footprint, Tool, as_step

_DEFAULT_SECONDS = 600


def shell(grant: Grant) -> Tool:
    # A sandbox cannot tell one host from another.
    has_network = "*" in grant.allow.hosts and not grant.deny.hosts

    def prepare(given: dict[str, Json]) -> Call:
        script = Spliced((given["command"],), ())
        _check_commands(script, grant)

        async def work(ctx: StepContext) -> Json:
            step = Run(script=script, shell="bash", ok_codes=list(range(256)))
            outcome = await step.run_in(Confinement(grant.access, has_network), ctx, lenient=True)
            extras = outcome.extras or {}
            status = f"exit code {extras['exit_code']}" if extras["exit_code"] else ""
            return "\n".join(filter(None, (outcome.output, extras["stderr"], status)))

        access = grant.access
        asks = grant.approve and not all(is_within(rule.base, access.session_dir) for rule in access.write)
        question = f"Run `{given['command']}`, which may write to {', '.join(grant.allow.write)}?"
        action = Action(arguments=given, work=work, changes=True)
        step = as_step(action, timeout=given.get("timeout", _DEFAULT_SECONDS))
        return Call(step, approval=question if asks else None, footprint=Footprint("/", changes=True))

    description = (
        "Run a bash command in the project root. Gives stdout, stderr and any exit code but 0. "
        f"Reads: {', '.join(grant.places(Level.READ))}. Writes: {', '.join(grant.places(Level.WRITE))}. "
        f"Commands: {', '.join(grant.allow.commands) or 'any'}. Network: {'yes' if has_network else 'no'}."
    )
    schema = parameters(
        {"command": text("Bash.")}, {"timeout": count(f"Seconds. Default: {_DEFAULT_SECONDS}.")}
    )
    return Tool("shell", description, schema, prepare)


def _check_commands(script: Spliced, grant: Grant) -> None:
    allowed, denied = grant.allow.commands, grant.deny.commands
    if not script.literals[0].strip():
        raise StepError("`command` is empty")
    if not (allowed or denied):
        return
    for command in analyse(script)[0].commands:
        words = [each for word in command.words for each in words_of(word, ())]
        # A denied program is also found behind `env`, `xargs` or a path.
        tails = [[os.path.basename(word), *words[at + 1 :]] for at, word in enumerate(words)]
        is_denied = any(_starts_with(tail, denied) for tail in (words, *tails))
        if words and (is_denied or (allowed and not _starts_with(words, allowed))):
            raise refusal(f"the command `{' '.join(words)}`", allowed or ["any other"], denied)


def _starts_with(words: list[str], patterns: list[str]) -> bool:
    line = " ".join(words)
    return any(fnmatchcase(line, each) or fnmatchcase(line, f"{each} *") for each in patterns)
