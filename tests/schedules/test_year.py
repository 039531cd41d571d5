"""A seeded year of calls with random gaps and crashes, each crash in a fork of this process."""

import asyncio
import json
import os
import random
import signal
import traceback
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest

from reach_flow import api
from reach_flow.core import fault_points

# Each is due on Sundays, at a time that one of the zone's changes skips or repeats.
CASES = {
    "Europe/Berlin": ("30 2 * * 0", 1),
    "America/Havana": ("0 0 * * 0", 1),
    "Australia/Lord_Howe": ("45 1,2 * * 0", 2),
}
CHANGES = [(3, 10), (3, 31), (4, 7), (10, 6), (10, 27), (11, 3)]
SUNDAYS = [str(date(2024, 1, 7) + timedelta(weeks=week)) for week in range(52)]
RANGE = {"from": "{{ previous.outputs.to if previous else 'start' }}", "to": "{{ session.tick }}"}


def call(request):
    result = asyncio.run(api.run_session(request, lambda event: None, api.Stopper()))
    assert result.status == "succeeded", result.error


def is_killed(request, point):
    if not (pid := os.fork()):
        try:
            fault_points.die_at_number(point)
            call(request)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def moments(chance):
    start, end = datetime(2024, 1, 8, tzinfo=UTC), datetime(2024, 12, 31, tzinfo=UTC)
    anywhen = [start + (end - start) * chance.random() for _ in range(30)]
    near_changes = [
        datetime(2024, *day, tzinfo=UTC) + timedelta(minutes=chance.randint(-600, 420)) for day in CHANGES * 3
    ]
    return start, sorted(anywhen + near_changes), end


@pytest.mark.parametrize("catch_up", ["all", "latest"])
@pytest.mark.parametrize("zone", CASES)
def test_a_year_doubles_no_tick_and_covers_each_range_once(project, zone, catch_up):
    cron, per_day = CASES[zone]
    steps = [
        {"id": "range", "set": RANGE},
        {"id": "note", "write": {"path": "log.jsonl", "data": ["{{ steps.range.output }}"], "append": True}},
    ]
    schedule = {"cron": cron, "timezone": zone, "catch_up": catch_up}
    project.flow({"schedule": schedule, "steps": steps, "outputs": {"to": "{{ steps.range.output.to }}"}})

    def at(moment):
        return api.RunRequest(workflow=project.root / "w.yaml", at=moment.isoformat())

    chance, crashes = random.Random(zone + catch_up), 0
    start, between, end = moments(chance)
    call(at(start))
    for moment in between:
        if chance.random() < 0.5:
            crashes += is_killed(at(moment), chance.randint(1, 10))
        else:
            call(at(moment))
    call(at(end))

    ranges = [json.loads(line) for line in project.lines("log.jsonl")]
    ticks = [each["to"] for each in ranges]
    assert crashes >= 3
    assert [each["from"] for each in ranges] == ["start", *ticks[:-1]]
    assert all(one < other for one, other in pairwise(map(datetime.fromisoformat, ticks)))
    assert len({tick[:16] for tick in ticks}) == len(ticks) and ticks[-1].startswith(SUNDAYS[-1])
    if catch_up == "all":
        assert [tick[:10] for tick in ticks] == sorted(SUNDAYS * per_day)[per_day - 1 :]
