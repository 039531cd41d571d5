"""A walk of the whole workflow, started over if it finds that an earlier step must run after all."""

from reach_flow.core import addresses
from reach_flow.core.errors import StepError
from reach_flow.core.source import Position, Source
from reach_flow.core.values import Json
from reach_flow.engine.results import Result
from reach_flow.engine.rotation import void_unreadable
from reach_flow.engine.run import Run
from reach_flow.engine.upstream import Upstream
from reach_flow.engine.visit import Surroundings, Visit, enter_workflow
from reach_flow.engine.walk import record_group, walk_workflow
from reach_flow.workflow.definition import Step, Workflow
from reach_flow.workflow.policy import Policy


async def walk_whole(run: Run, workflow: Workflow, inputs: dict[str, Json]) -> Result:
    if (
        run.journal.session.had_short_secrets
        and not run.verdict
        and void_unreadable(run.journal, run.secrets)
    ):
        await run.journal.synced()
    await _retire_vanished_steps(run, workflow)
    outermost = Surroundings(workflow.settings, run.project.environment, {})
    whole = Step("", Position(Source(workflow.path.name, ""), 0), workflow.block, (), Policy())
    while True:
        run.files.writers.start_walk()
        run.restoring.has_held_up = False
        run.counts.reused = run.counts.skipped = 0
        wanted = len(run.vault.wanted)
        visit = Visit(
            run, outermost, None, whole, Policy(), addresses.ROOT, addresses.ROOT, {}, Upstream(), made=[]
        )
        try:
            visit.surroundings, visit.scope = enter_workflow(run, workflow, inputs, outermost)
            run.root = visit
            if run.verdict:
                visit.rerun, visit.is_pinned = "never", True
            result = await walk_workflow(visit, workflow)
        except StepError as error:
            result = Result(run, "failed", visit.upstream, visit.report(error))
        if result.lets_pass and not run.steering.paused:
            run.restoring.check_end(result.upstream)
        if run.plan:
            run.plan.foresee_alterations(run.restoring, run.files)
        makers = run.restoring.void_makers(is_planned=bool(run.plan))
        if run.plan:
            run.plan.note_restored(makers)
        starts_over = makers or run.restoring.has_held_up or len(run.vault.wanted) > wanted
        if not (starts_over and visit.may_start()):
            result = visit.unfinished() if starts_over and result.lets_pass else result
            if not run.plan:
                record_group(visit, workflow.block, result)
            return result
        run.journal.shelved()
        await run.journal.synced()


async def _retire_vanished_steps(run: Run, workflow: Workflow) -> None:
    if not run.journal.checkpoints:
        return
    patterns = workflow.block.patterns() | (workflow.hooks.patterns() if workflow.hooks else {})
    run.effects.note_patterns({pattern for pattern, is_plain in patterns.items() if is_plain})
    rows = run.journal.checkpoints.values()
    vanished = [
        row
        for row in rows
        if row.pattern and not addresses.fits(row.pattern, patterns) and row.shelved != "retired"
    ]
    for checkpoint in vanished:
        checkpoint.shelved = "retired"
        run.journal.save_state(checkpoint)
    if vanished:
        await run.journal.synced()
