"""What one call of a schedule has to do: which ticks to go on with, and which to start."""

import time
from collections.abc import Iterator
from itertools import islice

from msgspec import structs

from reach_flow.control.opening import Loaded, check_session_id, new_session
from reach_flow.control.requests import RunRequest
from reach_flow.core.errors import UsageError
from reach_flow.core.names import counted
from reach_flow.core.values import decode, encode
from reach_flow.engine.steering import Flags
from reach_flow.schedule.ticks import Ticks
from reach_flow.store import schedules
from reach_flow.store.database import Database
from reach_flow.store.queries import stored_output
from reach_flow.store.schedules import ScheduleState
from reach_flow.store.sessions import Session, find_session
from reach_flow.workflow.schedule import Schedule

_MOST_COUNTED = 10_000
_MOST_CRASHES = 10


class Agenda:
    def __init__(
        self, schedule: Schedule, loaded: Loaded, database: Database, request: RunRequest, dry: bool
    ) -> None:
        self.name = request.session or loaded.workflow.name
        check_session_id(f"{self.name}@2000-01-01T00:00+00:00")
        self.schedule = schedule
        self.ticks = Ticks(schedule)
        self.now = time.time() if request.at is None else self.ticks.parse(request.at)
        if self.now > time.time() and not dry:
            raise UsageError(f"--at {request.at} is in the future", fix="only `plan` takes a future time")
        self.newest = self.ticks.newest(self.now)
        self.remarks: list[str] = []
        self._verdicts: dict[str, tuple[str, str | None]] = {}
        self._loaded = loaded
        self._database = database
        self._request = request

    def read_state(self) -> ScheduleState:
        workflow = self._loaded.workflow.name
        state = schedules.find_schedule(self._database, self.name) or ScheduleState(self.name, workflow)
        if state.workflow != workflow:
            message = (
                f'the schedule "{self.name}" belongs to the workflow "{state.workflow}", not "{workflow}"'
            )
            raise UsageError(
                message,
                fix=f"use another --session; if it was only renamed, give it `name: {state.workflow}`",
            )
        return state

    def due(self, state: ScheduleState) -> Iterator[Session]:
        """Oldest first. Each is judged again once the caller has run it, and may then hold up the rest."""
        database = self._database
        latest = (schedules.find_tick(database, self.name, tick) for tick in (state.last_tick, self.newest))
        older = schedules.unfinished_ticks(database, self.name) + schedules.woken_ticks(database, self.name)
        if self.schedule.catch_up == "all":
            older += schedules.late_failures(database, self.name)
        known = {each.id: each for each in (*older, *latest) if each}
        for session in sorted(known.values(), key=lambda each: each.tick or 0):
            if (session.tick or 0) > self.now:
                continue
            if verdict := self._verdict_on(session):
                self._verdicts[session.id] = verdict
            if verdict or self._goes_on(session):
                yield self._prepared(session)
            if self._holds_up(session := find_session(database, session.id) or session):
                if (session.tick or 0) < self.newest:
                    self.remarks.append(
                        f"{session.id} holds up later ticks until it succeeds or is cancelled"
                    )
                return
        for tick in self._to_start(state):
            session = new_session(f"{self.name}@{self.ticks.label(tick)}", self._loaded.workflow, named=True)
            if not find_session(database, session.id):
                session.schedule, session.tick = self.name, tick
                session.inputs, session.model = state.inputs, state.model
                yield self._prepared(session)
                if self._holds_up(find_session(database, session.id) or session):
                    return

    def _verdict_on(self, session: Session) -> tuple[str, str | None] | None:
        """Set if only its hooks are to run."""
        if session.status in ("running", "interrupted"):
            # One that takes its process down each time would hold up the schedule for ever, unheard.
            if schedules.count_crashes(self._database, session) >= _MOST_CRASHES:
                session.runs = self.schedule.max_runs
                return (
                    "failed",
                    f"it was cut off {_MOST_CRASHES} times in a row; it may be running out of memory",
                )
        elif session.status in ("succeeded", "failed") and _is_woken(session) and not self._goes_on(session):
            return session.status, session.error
        return None

    def _goes_on(self, session: Session) -> bool:
        flags = self._request.flags
        if session.status in ("running", "interrupted", "paused"):
            return True
        if session.tick == self.newest and (flags.rerun or flags.keep or flags.retry_failed):
            return True
        is_held_over = self._holds_up(session) and self.newest > (session.due_seen or 0)
        if session.status == "waiting":
            is_edited = session.version != self._loaded.workflow.version
            return (
                _is_woken(session)
                or is_held_over
                or is_edited
                or schedules.was_decided(self._database, session)
            )
        if session.status == "failed" and (session.tick == self.newest or self._holds_up(session)):
            has_runs_left = session.runs < self.schedule.max_runs
            return has_runs_left or is_held_over or schedules.was_decided(self._database, session)
        return False

    def _holds_up(self, session: Session) -> bool:
        """With a cursor, a later tick would take the same range again."""
        has_cursor = self._loaded.workflow.uses_previous
        if session.status == "failed":
            is_half_done = has_cursor and schedules.has_started_effects(self._database, session)
            return is_half_done or self.schedule.catch_up == "all"
        return session.status == "waiting" and has_cursor

    def _to_start(self, state: ScheduleState) -> Iterator[float]:
        if state.last_tick is None or self.newest <= state.last_tick:
            # A time that was asked for may fill a gap. A clock that was set back may not.
            if state.last_tick is None or (self._request.at and self.newest > state.dropped_until):
                yield self.newest
        elif self.schedule.catch_up == "all":
            yield from self.ticks.between(state.last_tick, self.now)
        else:
            missed = sum(
                1 for _ in islice(self.ticks.between(state.last_tick, self.newest - 1), _MOST_COUNTED)
            )
            if missed:
                many = f"{'at least ' * (missed == _MOST_COUNTED)}{counted(missed, 'missed tick')}"
                self.remarks.append(f"skipping {many} of {self.name} (`catch_up: all` would run each)")
            yield self.newest

    def _prepared(self, session: Session) -> Session:
        assert session.tick is not None
        session.due_seen, session.tick_text = self.newest, self.ticks.with_offset(session.tick)
        if session.previous is None and self._loaded.workflow.uses_previous:
            before = schedules.last_success(self._database, self.name, session.tick)
            outputs = before and decode(stored_output(self._database, before.number, ""))
            session.previous = encode(
                before and {"id": before.id, "tick": before.tick_text, "outputs": outputs}
            ).decode()
        return session

    def request_for(self, session: Session) -> tuple[RunRequest, Loaded]:
        """An older tick that is only being finished keeps its own inputs, and is not steered."""
        request = structs.replace(self._request, session=session.id, verdict=self._verdicts.get(session.id))
        if session.tick == self.newest or not session.number:
            is_steered = session.number or not (request.flags.rerun or request.flags.keep)
            flags = request.flags if is_steered else structs.replace(request.flags, rerun=(), keep=())
            return structs.replace(request, flags=flags), self._loaded
        given = self._loaded.given if session.status == "failed" else {}
        return structs.replace(request, flags=Flags()), structs.replace(self._loaded, given=given)


def _is_woken(session: Session) -> bool:
    return session.wake_at is not None and time.time() >= session.wake_at
