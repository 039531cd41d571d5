"""A run's events as lines on stderr, and as live bars if that is a terminal."""

import asyncio
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import structs

from reach_flow.cli.activity import Activity, describe_counts, describe_estimate
from reach_flow.cli.options import Options
from reach_flow.cli.printing import harmless, say
from reach_flow.core import addresses, events
from reach_flow.core.names import counted
from reach_flow.core.units import format_cost, format_duration
lazy from reach_flow.cli.asking import read_answer
lazy from reach_flow.cli.bars import Bars
lazy from reach_flow.core.advice import ways_on

_FRAME_SECONDS = 0.15
_FIRST_LINE_SECONDS = 5
_LONGEST_SILENCE_SECONDS = 60
_TICK = r"@\d{4}-\d\d-\d\dT\d\d:\d\d"
_BACKLOG_SECONDS = 0.02
_ROUTINE = {events.Started, events.Finished, events.Spent}
_FULL_REPORTS = 2
_MOST_SHOWN = 10
"""Of the failures or retries of one step's items. `show` and `logs` have them all."""


class Progress:
    def __init__(self, options: Options, live: bool, streams: bool = False) -> None:
        self.session: str | None = None
        self._streams = streams
        self._streamed = ""
        self._options = options
        self._live = live
        self._bars: Bars | None = None
        self._was = ""
        self._is_asking = False
        self._held_back: list[str] = []
        self._backlog: list[events.Event] = []
        self._waiting: list[events.Waits] = []
        self._active: dict[str, Activity] = {}
        self._shown: dict[tuple[str, str], int] = {}
        self._pause: float = _FRAME_SECONDS if live else _FIRST_LINE_SECONDS
        self._handlers: dict[type, Callable[[Any], None]] = {
            events.RunStarted: self._run_started,
            events.RunEnded: self._run_ended,
            events.Notice: self._notice,
            events.Started: self._started,
            events.RunsAgain: self._notice,
            events.Spared: self._notice,
            events.Waits: self._waits,
            events.Finished: self._finished,
            events.Failed: self._failed,
            events.Retrying: self._retrying,
            events.Logged: self._logged,
            events.Streamed: self._stream,
            events.Spent: self._spent,
            events.LoopStarted: self._loop_started,
            events.LoopEnded: self._loop_ended,
        }

    def __enter__(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._pause, self._tick)

    def __exit__(self, *exception: object) -> None:
        self._timer.cancel()
        self._catch_up()
        self._end_streamed_line()
        if self._bars:
            self._bars.close()

    def hear(self, event: events.Event) -> None:
        if type(event) not in _ROUTINE:
            self._catch_up()
            self._handlers[type(event)](event)
            return
        # Quick steps are told of together, which costs a fraction of doing so between their commits.
        if not self._backlog:
            asyncio.get_running_loop().call_later(_BACKLOG_SECONDS, self._catch_up)
        self._backlog.append(event)

    def _catch_up(self) -> None:
        backlog, self._backlog = self._backlog, []
        for event in backlog:
            self._handlers[type(event)](event)

    async def ask(self, question: str) -> str | None:
        """Nothing else is printed until it is answered."""
        self._catch_up()
        if self._bars:
            self._bars.close()
        self._end_streamed_line()
        self._bars, self._is_asking = None, True
        try:
            return await read_answer(question)
        finally:
            self._is_asking = False
            while self._held_back:
                say(self._held_back.pop(0))

    def _tick(self) -> None:
        if self._is_asking or self._streams:
            pass
        elif self._live:
            self._bars = self._bars or Bars()
            self._bars.show(self._active)
        else:
            for address, activity in self._active.items():
                if time.monotonic() - activity.began > self._pause / 2:
                    self._tell(f"{address}: {activity.describe()}")
            self._pause = min(self._pause * 2, _LONGEST_SILENCE_SECONDS)
        self.__enter__()

    def _warn(self, text: str) -> None:
        self._end_streamed_line()
        (self._held_back.append if self._is_asking else self._bars.say if self._bars else say)(text)

    def _tell(self, text: str) -> None:
        if not self._options.quiet:
            self._warn(text)

    def _run_started(self, event: events.RunStarted) -> None:
        self.session, self._was = event.session, event.was
        self._waiting.clear()
        self._shown.clear()
        if event.was != "succeeded":
            how = "started" if event.was == "new" else f"continuing (it was {event.was})"
            self._tell(f"session {event.session}: {how}")

    def _run_ended(self, event: events.RunEnded) -> None:
        self._active.clear()
        counts, name = event.counts, f"session {self.session}"
        if event.status == self._was == "succeeded" and not (counts.ran or counts.failed):
            advice = "; to start afresh use another --session, or add a `schedule`"
            self._tell(f"{name}: nothing to do{'' if re.search(_TICK, name) else advice}")
            return
        figures = describe_counts(structs.asdict(counts)) or "nothing finished"
        figures += f", {format_cost(event.usage.tokens, event.usage.usd)}" if event.usage.tokens else ""
        summary = f"{name}: {event.status} after {format_duration(event.seconds)} ({figures})"
        cause = event.error or event.pause
        summary += f"{': ' if event.error else ', '}{cause}" if cause else ""
        (self._tell if event.status == "succeeded" or event.pause else self._warn)(summary)
        if event.rest:
            self._tell(f"the rest: {describe_estimate(event.rest)}")
        if event.status not in ("succeeded", "cancelled"):
            (self._warn if self._waiting else self._tell)("\n".join(self._next_commands()))

    def _next_commands(self) -> Iterator[str]:
        session, command = str(self.session), self._options.command
        by_step: dict[str, list[events.Waits]] = {}
        for waits in self._waiting:
            by_step.setdefault(addresses.plain(waits.address), []).append(waits)
        for all_waits in by_step.values():
            first = all_waits[0]
            yield from ways_on(first, session, command)
            if all_waits[1:]:
                loop = first.address.partition("[")[0]
                yield f"{len(all_waits):,} items wait; to settle them all alike, name the loop, `{loop}`"
        yield f"{'then, ' * bool(by_step)}to go on: {command('resume', session)}"

    def _notice(self, event: events.Notice | events.RunsAgain) -> None:
        self._tell(str(event))

    def _started(self, event: events.Started) -> None:
        self._active[event.address] = Activity(time.monotonic())
        if self._options.verbose:
            self._tell(f"{event.address}: started")

    def _waits(self, event: events.Waits) -> None:
        self._active.pop(event.address, None)
        self._waiting.append(event)
        if self._nth("waits", event.address):
            detail = "".join(f"\n    {line}" for line in event.detail.splitlines())
            self._warn(f"{event.address}: {event.reason}{detail}")

    def _finished(self, event: events.Finished) -> None:
        self._active.pop(event.address, None)
        if self._options.verbose or not (event.in_loop or event.how == "reused"):
            how = f"done in {format_duration(event.seconds)}" if event.how == "ran" else event.how
            self._tell(f"{event.address}: {how}")

    def _failed(self, event: events.Failed) -> None:
        self._active.pop(event.address, None)
        what = f"{event.address or 'the workflow'} failed{', and the run goes on' if event.tolerated else ''}"
        fault = structs.replace(event.fault, message=f"{what}: {event.fault.message}")
        if nth := self._nth("failures", event.address):
            self._warn(fault.report() if nth <= _FULL_REPORTS else fault.message)

    def _retrying(self, event: events.Retrying) -> None:
        if self._nth("retries", event.address):
            wait = format_duration(event.seconds)
            self._tell(
                f"{event.address}: attempt {event.attempt} failed, the next is in {wait}: {event.message}"
            )

    def _nth(self, what: str, address: str) -> int:
        """How many of these the step has had, or 0 if this one is too many to show."""
        key = what, addresses.plain(address)
        nth = self._shown[key] = self._shown.get(key, 0) + 1
        if self._options.verbose or nth <= _MOST_SHOWN:
            return nth
        if nth == _MOST_SHOWN + 1:
            show = self._options.command("show", str(self.session), address.partition("[")[0])
            self._tell(f"{key[1]}: there are more {what}; see `{show}`")
        return 0

    def _logged(self, event: events.Logged) -> None:
        if event.stream == "tool" and self._streams:
            self._tell(f"  {event.text[:150]}")
        elif self._options.verbose:
            self._tell("\n".join(f"{event.address} | {line}" for line in event.text.split("\n")))

    def _stream(self, event: events.Streamed) -> None:
        self._streamed += event.text
        print(harmless(event.text), end="", flush=True)

    def has_streamed(self, output: object) -> bool:
        return (
            isinstance(output, str)
            and bool(self._streamed)
            and self._streamed.rstrip().endswith(output.strip())
        )

    def _end_streamed_line(self) -> None:
        if self._streamed and not self._streamed.endswith("\n"):
            self._streamed += "\n"
            print(flush=True)

    def _spent(self, event: events.Spent) -> None:
        for address, activity in self._active.items():
            if addresses.is_within(event.address, address):
                activity.tokens += event.tokens

    def _loop_started(self, event: events.LoopStarted) -> None:
        if not event.in_loop:
            self._active[event.address] = Activity(time.monotonic(), event.progress)

    def _loop_ended(self, event: events.LoopEnded) -> None:
        self._active.pop(event.address, None)
        progress = event.progress
        if self._options.verbose or not (
            event.in_loop or 0 < progress.reused == progress.total - progress.skipped
        ):
            counts = {
                "ran": progress.done - progress.reused - progress.skipped - progress.failed,
                "reused": progress.reused,
                "skipped": progress.skipped,
                "failed": progress.failed,
                "left": progress.total - progress.done,
            }
            summary = f"{counted(progress.total, 'item')} in {format_duration(event.seconds)}"
            self._tell(f"{event.address}: {summary}" + f" ({describe_counts(counts)})" * bool(progress.total))
