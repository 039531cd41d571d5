"""`hooks`: steps that run once for each new outcome of a session."""

import re
import time

from msgspec import Struct, json, structs

from reach_flow.core import addresses
from reach_flow.core.values import Json, digest, encode
from reach_flow.engine.results import Result, Steps
from reach_flow.engine.run import Run
from reach_flow.engine.upstream import Upstream
from reach_flow.engine.visit import Visit
from reach_flow.engine.walk import walk_step
from reach_flow.store.sessions import Session
from reach_flow.workflow.definition import Block, Step, Workflow

_HOOK_OF = {"succeeded": "on_success", "failed": "on_failure", "waiting": "on_waiting"}
# Times, process ids and request ids differ from one failure to the next of the same kind.
_INCIDENTAL = re.compile(r"\d\d:\d\d[\d:.]*|\w*\d\w{3,}|\w{3,}\d\w*")


class Outcome(Struct):
    number: int
    signature: str
    status: str
    error: str | None
    is_told: bool = False
    tries: int = 0

    @property
    def next_try(self) -> float | None:
        """For a schedule: at once, then ever later, for about four hours."""
        return None if self.is_told or self.tries > 8 else time.time() + 30 * (2**self.tries - 2)


def outcomes_of(session: Session) -> list[Outcome]:
    """The latest, after any whose hooks have yet to finish."""
    return json.decode(session.outcomes, type=list[Outcome])


def note_outcome(run: Run, status: str, output: Json, error: str | None) -> list[Outcome]:
    """Returns those whose hooks are due."""
    session = run.journal.session
    if status == "succeeded":
        rows = run.journal.checkpoints.values()
        own = (row.mark for row in rows if row.mark and not row.address.startswith(addresses.HOOKS))
        what: Json = [output, max(own, default=0)]
    elif status == "waiting":
        what = sorted((each.address, each.reason) for each in run.waiting.values())
        error = error or "; ".join(f"{address}: {reason}" for address, reason in what[:5])
    else:
        step, _, message = (error or "").partition(": ")
        what = [step, _INCIDENTAL.sub("", message)]
    outcomes, signature = outcomes_of(session), digest(encode([status, what]))
    is_repeat = bool(outcomes) and (
        outcomes[-1].signature == signature
        or (run.verdict == (status, error) and outcomes[-1].status == status)
    )
    if not is_repeat:
        number = outcomes[-1].number + 1 if outcomes else 1
        outcomes = [
            *(each for each in outcomes if not each.is_told),
            Outcome(number, signature, status, error),
        ]
    session.outcomes = encode(outcomes).decode()
    return outcomes


async def run_hooks(run: Run, workflow: Workflow, outcomes: list[Outcome]) -> None:
    """A hook that fails changes no status, and is tried again by the next run."""
    assert workflow.hooks and run.root
    hooks = {step.id: step for step in workflow.hooks.steps}
    if run.journal.session.schedule and "on_failure" in hooks:
        hooks.setdefault("on_waiting", hooks["on_failure"])
    for outcome in outcomes:
        if not outcome.is_told:
            outcome.tries += 1
            run.folder.outcome = {"status": outcome.status, "error": outcome.error}
            steps = [hooks[name] for name in (_HOOK_OF[outcome.status], "finally") if name in hooks]
            results = [await _walk_hook(run.root, workflow.block, step, outcome.number) for step in steps]
            # One that a later outcome has overtaken gets one more chance, and no more.
            outcome.is_told = all(result.lets_pass for result in results) or outcome is not outcomes[-1]
            if run.stopping.is_set():
                return
            run.journal.session.outcomes = encode(outcomes).decode()


async def _walk_hook(root: Visit, main: Block, step: Step, number: int) -> Result:
    ended: Steps = root.scope["steps"]
    for each in main.with_shared_steps():
        ended.own.setdefault(each.id, root.unfinished())
    root.halted = False
    scope = root.scope | {"steps": Steps(ended)}
    visit = root.inner(
        addresses.of_round(step.id, number), addresses.of_round(step.id, ""), scope, Upstream()
    )
    visit.step, visit.rerun, visit.made = structs.replace(step, until=None), "never", []
    wanted = len(root.run.vault.wanted)
    result = await walk_step(visit)
    return await _walk_hook(root, main, step, number) if len(root.run.vault.wanted) > wanted else result
