"""A clock change neither doubles nor drops a tick."""

from datetime import datetime, timedelta

import pytest

from reach_flow.schedule.ticks import Ticks
from reach_flow.workflow.schedule import Schedule

BERLIN, HAVANA, LORD_HOWE = "Europe/Berlin", "America/Havana", "Australia/Lord_Howe"


@pytest.mark.parametrize(
    ("zone", "day", "cron", "expected"),
    [
        (BERLIN, "2024-03-31", "30 2 * * *", "03:00"),
        (BERLIN, "2024-03-31", "30 * * * *", "00:30 01:30 03:30 04:30"),
        (BERLIN, "2024-03-31", "0 */2 * * *", "00:00 03:00 04:00"),
        (BERLIN, "2024-03-31", "*/30 2 * * *", "03:00"),
        (BERLIN, "2024-10-27", "30 2 * * *", "02:30+02:00"),
        (BERLIN, "2024-10-27", "0 */2 * * *", "00:00 02:00+02:00 04:00"),
        (BERLIN, "2024-10-27", "30 * * * *", "00:30 01:30 02:30+02:00 02:30+01:00 03:30 04:30"),
        (BERLIN, "2024-10-27", "*/30 2 * * *", "02:00+02:00 02:30+02:00 02:00+01:00 02:30+01:00"),
        (HAVANA, "2024-03-10", "0 0 * * *", "01:00"),
        (HAVANA, "2024-03-10", "0 */12 * * *", "01:00"),
        (HAVANA, "2024-11-03", "0 */12 * * *", "00:00-04:00"),
        (LORD_HOWE, "2024-10-06", "0 * * * *", "00:00 01:00 02:30 03:00 04:00"),
        (LORD_HOWE, "2024-04-07", "0 * * * *", "00:00 01:00 02:00 03:00 04:00"),
        (LORD_HOWE, "2024-04-07", "45 * * * *", "00:45 01:45+11:00 01:45+10:30 02:45 03:45 04:45"),
    ],
)
def test_the_ticks_of_a_night_with_a_change(zone, day, cron, expected):
    ticks = Ticks(Schedule(cron, zone))
    eve = datetime.fromisoformat(day) - timedelta(minutes=1)
    start, end = int(ticks.parse(eve.isoformat())), int(ticks.parse(f"{day}T04:59"))
    found = list(ticks.between(start, end))
    assert [ticks.label(tick) for tick in found] == [f"{day}T{time}" for time in expected.split()]
    for now in range(int(found[0]), end, 300):
        assert ticks.newest(now) == max(tick for tick in found if tick <= now)
        assert list(ticks.between(now, end)) == [tick for tick in found if tick > now]
