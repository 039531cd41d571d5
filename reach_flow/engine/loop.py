"""`for_each`: one checkpoint per item, a bounded number at once."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator

from reach_flow.core import addresses
from reach_flow.core.events import LoopEnded, LoopProgress, LoopStarted
from reach_flow.core.names import counted
from reach_flow.core.source import Fault
from reach_flow.core.values import decode, digest, encode
from reach_flow.engine.block import cancel_all
from reach_flow.engine.containers import record_container, reopen
from reach_flow.engine.file_notes import MOST_WATCHED
from reach_flow.engine.keys import items_and_keys
from reach_flow.engine.results import Failure, Looped, Result
from reach_flow.engine.upstream import Altered, ItemMarks, Mark, Upstream
from reach_flow.engine.visit import Visit
from reach_flow.workflow.definition import Loop

_ITEMS_BETWEEN_BREATHS = 256


class LoopWalk:
    def __init__(self, visit: Visit, loop: Loop, walk_item: Callable[[Visit], Awaitable[Result]]) -> None:
        self._visit = visit
        self._run = visit.run
        self._name = loop.name
        self._walk_item = walk_item
        self._items, self._keys = items_and_keys(visit.step, loop, visit.scope, visit.run.secrets)
        known = self._run.lineages.get(id(self._items))
        self._lineage = known[1] if known else digest(self._run.secrets.seal(self._items))
        self._all_keys, self._limit = (
            self._keys,
            self._run.steering.flags.limit if visit.since is None else None,
        )
        if self._limit is not None and len(self._items) > self._limit:
            self._items, self._keys = self._items[: self._limit], self._keys[: self._limit]
            self._run.steering.paused = (
                self._run.steering.paused or f"after a trial of {counted(self._limit, 'item')}"
            )
        self._not_started = visit.unfinished()
        self._parts = [self._not_started] * len(self._items)
        self._progress = LoopProgress(len(self._items))
        self._started = 0
        self._streak: list[Result] = []
        self._gave_up = False
        self._made: list[str] = []
        self._split_upstream()

    async def walk(self) -> Result:
        visit, run = self._visit, self._run
        clock, made_before, touches = run.journal.clock, visit.made_nearby(), len(run.files.writers.touches)
        visit.begin("loop")
        await self._record_keys()
        run.emit(LoopStarted(visit.address, visit.in_loop, self._progress))
        order, width = self._order(), min(visit.policy.max_concurrent, len(self._items))
        visit.is_alone = visit.is_alone and width == 1
        lanes = [asyncio.create_task(self._lane(order)) for _ in range(width)]
        try:
            await asyncio.gather(*lanes)
        except BaseException:
            await cancel_all(lanes)
            raise
        finally:
            if not visit.in_loop:
                run.explain_items(visit.pattern)
            run.emit(LoopEnded(visit.address, visit.in_loop, self._progress, time.time() - visit.started_at))
        result = self._result()
        if run.journal.clock > clock:
            has_effects = any(plain.conduct.once is not None for plain in visit.step.plain_steps())
            run.files.sweep(visit.address, made_before, has_effects and len(made_before) > MOST_WATCHED)
        run.files.writers.pass_by(visit.address)
        made_before += self._made
        if (
            visit.policy.max_concurrent == 1
            and result.lets_pass
            and run.files.writers.touches[touches + 1 : touches + 2]
        ):
            places = {addresses.of_item(visit.address, key): place for place, key in enumerate(self._keys)}
            disordered = run.restoring.check_order(run.files.writers.touches[touches:], places, visit.address)
            result.upstream = result.upstream.after(0, visit.address, disordered)
        # The stored keys may be more than a trial has tried.
        record_container(
            visit, "loop", result, None, None if self._limit is None else encode(len(self._keys))
        )
        return result

    async def _record_keys(self) -> None:
        """Items that are no longer in the list are retired before any other can overwrite their files."""
        visit, journal = self._visit, self._run.journal
        keys, old = encode(self._all_keys), journal.checkpoints.get(visit.address)
        if journal.effects and not visit.upstream.is_trial:
            self._run.effects.note_items(visit.address, self._all_keys)
        if old and old.role == "loop" and old.fingerprint == digest(keys).encode():
            return
        before = decode(journal.read(old, "output")) if old and old.role == "loop" and old.fingerprint else []
        gone = set(before).difference(self._all_keys)
        if visit.upstream.is_trial:
            # They may only be missing because an earlier loop was cut short.
            keys, gone = encode([*self._all_keys, *sorted(gone)]), set()
        for key in gone:
            journal.retire(addresses.of_item(visit.address, key))
        record_container(visit, "loop", Result(self._run, "running", visit.upstream), keys)
        if gone:
            await journal.synced()

    def _order(self) -> Iterator[int]:
        """Items that failed before go last, so that a few bad ones cannot hold up the untried."""
        checkpoints, failed = self._run.journal.checkpoints, []
        for place, key in enumerate(self._keys):
            old = checkpoints.get(addresses.of_item(self._visit.address, key))
            if old and old.status == "failed":
                failed.append((old.started_at, place))
            else:
                yield place
        yield from (place for _, place in sorted(failed))

    async def _lane(self, order: Iterator[int]) -> None:
        loop, progress, journal = self._visit, self._progress, self._run.journal
        pattern = addresses.of_item(loop.pattern, "")
        while not self._gave_up and loop.may_start() and (place := next(order, None)) is not None:
            self._started += 1
            scope = loop.scope.copy()
            scope[self._name], scope["index"] = self._items[place], place
            item = loop.inner(
                addresses.of_item(loop.address, self._keys[place]), pattern, scope, self._upstream_of(place)
            )
            item.in_loop, item.made, item.owes_start = True, [], True
            clock = journal.clock
            result = self._parts[place] = await self._walk_item(item)
            self._made += item.made
            progress.done += result.status != "unfinished"
            if result.failure:
                self._note_failure(result, result.failure)
            elif item.is_doubted:
                self._lengthen_streak(result)
            elif result.status == "skipped":
                progress.skipped += 1
            elif journal.clock > clock:
                self._streak.clear()
            else:
                progress.reused += result.status != "unfinished"
            # Reused items never wait, and signals and other branches need their turn.
            if not place % _ITEMS_BETWEEN_BREATHS:
                await asyncio.sleep(0)

    def _note_failure(self, result: Result, failure: Failure) -> None:
        self._progress.failed += 1
        if failure.fresh:
            self._gave_up = self._gave_up or failure.final
            self._lengthen_streak(result)

    def _lengthen_streak(self, result: Result) -> None:
        self._streak.append(result)
        too_many = len(self._streak) >= self._visit.policy.max_failures
        if self._gave_up or (too_many and self._started < len(self._items)):
            self._gave_up = True
            # So many in a row point to one cause, such as a bad key. None is kept as an item's result.
            for each in self._streak:
                reopen(self._visit, each.failure.causes if each.failure else ())
            self._streak.clear()

    def _result(self) -> Result:
        failures = [
            part.failure for part in self._parts if part.failure and (self._gave_up or not part.lets_pass)
        ]
        failure = self._summary(failures) if failures else None
        status = (
            "failed"
            if failure
            else "succeeded"
            if all(part.lets_pass for part in self._parts)
            else "unfinished"
        )
        result = Looped(self._run, status, self._upstream_after(), failure)
        result.names, result.elements, result.parts = self._keys, self._items, self._parts
        result.lineage = self._lineage
        return result

    def _summary(self, failures: list[Failure]) -> Failure:
        first, total = failures[0], counted(len(self._items), "item")
        message = f"{len(failures):,} of {total} failed; the first, {first.address}: {first.fault.message}"
        fix = first.fault.fix
        if self._gave_up and not any(failure.final for failure in failures):
            streak = counted(self._visit.policy.max_failures, "failure")
            message = f"stopped after {streak} in a row (`max_failures`): {message}"
        causes = [cause for failure in failures for cause in failure.causes]
        fresh, final = (
            any(each.fresh for each in failures),
            self._gave_up or any(each.final for each in failures),
        )
        return Failure(
            Fault(self._visit.step.position, message, fix), causes, fresh, final, self._visit.address
        )

    def _split_upstream(self) -> None:
        """Part what came before into what holds for all items and what holds item by item."""
        upstream, prefix = self._visit.upstream, f"{self._visit.address}["
        self._same = [
            loop
            for loop in upstream.loops
            if loop.lineage == self._lineage and len(loop.marks) == len(self._items)
        ]
        self._altered: dict[str, list[Altered]] = {}
        shared = []
        for entry in upstream.altered:
            if entry.changer.startswith(prefix):
                self._altered.setdefault(addresses.item_around(entry.changer, len(prefix)), []).append(entry)
            elif self._run.files.writers.is_pending(entry.changer) and entry.changer != self._visit.address:
                shared.append(entry)
            elif entry.changer == self._visit.address:
                self._altered.setdefault("", []).append(entry)
        others = [loop.latest for loop in upstream.loops if loop not in self._same]
        self._shared = Upstream(max([upstream.mark, *others]), (), tuple(shared), upstream.is_trial)

    def _upstream_of(self, place: int) -> Upstream:
        if not self._same and not self._altered:
            return self._shared
        mark = max([self._shared.mark, *(loop.marks[place] for loop in self._same)])
        address = addresses.of_item(self._visit.address, self._keys[place])
        # What the loop as a whole changed was changed by items that have finished.
        has_run = (old := self._run.journal.checkpoints.get(address)) is not None and old.is_finished
        altered = (*self._altered.get(address, ()), *(self._altered.get("", ()) if has_run else ()))
        return Upstream(mark, (), self._shared.altered + altered, self._shared.is_trial)

    def _upstream_after(self) -> Upstream:
        before, writers = self._visit.upstream, self._run.files.writers
        marks = [part.upstream.latest for part in self._parts]
        latest = max(marks, default=Mark())
        loops = before.loops
        if latest > self._shared.mark:
            loops = (
                *(loop for loop in loops if loop not in self._same),
                ItemMarks(self._lineage, marks, latest),
            )
        own = (
            entry
            for part in self._parts
            for entry in part.upstream.altered[len(self._shared.altered) :]
            if writers.outlives_item(entry)
        )
        altered = tuple(
            entry for entry in dict.fromkeys((*before.altered, *own)) if writers.is_pending(entry.changer)
        )
        return Upstream(before.mark, loops, altered, self._limit is not None)
