"""Questions to the person at the terminal, one at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from reach_flow.core import addresses
from reach_flow.core.errors import Stopped
from reach_flow.core.events import Ask
from reach_flow.core.names import counted
from reach_flow.core.units import format_cost
from reach_flow.core.values import Json, as_text
from reach_flow.engine.planning import RUNS, Plan
from reach_flow.store.decisions import Decision
from reach_flow.workflow.inputs import Input
lazy from reach_flow.engine.context import Context
lazy from reach_flow.engine.run import Run

MOST_REDONE_UNASKED = 100
_YES, _NO = ("y", "yes", "是"), ("n", "no", "否")


class Person:
    def __init__(self, run: Run, ask: Ask, foresee: Callable[[], Awaitable[Plan]]) -> None:
        """`foresee` plans the rest of this run."""
        self._run = run
        self._ask = ask
        self._foresee = foresee
        self._turn = asyncio.Lock()
        self._allowed: set[tuple[str, str]] = set()
        finished_calls = sum(checkpoint.revivable for checkpoint in run.journal.checkpoints.values())
        self._minds_cost = finished_calls > MOST_REDONE_UNASKED and not run.steering.flags.yes
        self._redone = 0

    async def allows(self, ctx: Context) -> bool:
        """Asked once for a step, however many items it has."""
        step, old = addresses.plain(ctx.address), ctx.old
        if self._run.steering.flags.step and not ctx.leaf.kind.asks_person:
            await self._settle(("step", step), ctx, lambda: self._may_run(step))
        if self._minds_cost and old and old.revivable and old.status == "succeeded" and not old.shelved:
            await self._settle(("cost", step), ctx, self._may_pay)
            self._redone += 1
        return not self._run.halted

    async def _settle(
        self, topic: tuple[str, str], ctx: Context, agrees: Callable[[], Awaitable[bool]]
    ) -> None:
        if topic not in self._allowed:
            async with self._turn:
                if self._run.halted or topic in self._allowed or await agrees():
                    self._allowed.add(topic)
                else:
                    self._run.halted = True
                    self._run.steering.pause(ctx.visit, "at your word")

    async def _may_run(self, step: str) -> bool:
        return await self._answer(f"run {step}? [Y/n] ") in ("", *_YES)

    async def _may_pay(self) -> bool:
        entries = (await self._foresee()).entries.values() if self._minds_cost else ()
        redone = [entry for entry in entries if entry.action == RUNS and entry.is_redone]
        if self._redone + len(redone) <= MOST_REDONE_UNASKED or not redone:
            return True
        self._minds_cost = False
        costs, step = [entry.cost for entry in redone if entry.cost], addresses.plain(redone[0].pattern)
        cost = format_cost(sum(each.tokens or 0 for each in costs), sum(each.usd or 0 for each in costs))
        question = (
            f"{counted(len(redone), 'finished model call')} would be made again, "
            f"at about {cost} ({step}: {redone[0].reason}).\n"
            f"--keep {step} would keep the results as they are. Go on? [y/N] "
        )
        return await self._answer(question) in _YES

    async def decide(
        self, address: str, message: str, inputs: Mapping[str, Input]
    ) -> tuple[Decision, Json] | None:
        """An approval's decision and the values given with it. None leaves it for later."""
        async with self._turn:
            question = f"{address}: {message}\napprove? [y]es, [n]o or [l]ater: "
            while (answer := await self._answer(question)) not in (*_YES, *_NO):
                if answer in (None, "l", "later"):
                    return None
                question = "please answer y, n or l: "
            values: dict[str, Json] = {}
            for name, spec in inputs.items() if answer in _YES else ():
                if not await self._fill_in(values, name, spec):
                    return None
            return Decision(address, "approve" if answer in _YES else "reject"), values

    async def _fill_in(self, values: dict[str, Json], name: str, spec: Input) -> bool:
        about = "; ".join(filter(None, (spec.description, spec.expected)))
        question = f"{name} ({about}){'' if spec.required else f' [{as_text(spec.default)}]'}: "
        fault = ""
        while (text := await self._text(fault + question)) is not None:
            try:
                if text or not spec.required:
                    values[name] = spec.typed(text) if text else spec.default
                    return True
            except ValueError as error:
                fault = f"{error}\n"
        return False

    async def _answer(self, question: str) -> str | None:
        text = await self._text(question)
        return text and text.lower()

    async def _text(self, question: str) -> str | None:
        asking = asyncio.ensure_future(self._ask(self._run.secrets.mask(question)))
        stopping = asyncio.ensure_future(self._run.stopping.wait())
        try:
            await asyncio.wait([asking, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            asking.cancel()
            stopping.cancel()
        if self._run.stopping.is_set():
            raise Stopped
        text = asking.result()
        return text and text.strip()
