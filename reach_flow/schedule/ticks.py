"""The moments of a schedule, in seconds since 1970. A clock change neither doubles nor drops one."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from reach_flow.core.errors import UsageError
from reach_flow.workflow.schedule import Schedule

_LONGEST_CLOCK_CHANGE = 3 * 3600


class Ticks:
    def __init__(self, schedule: Schedule) -> None:
        self._cron = schedule.cron
        try:
            self.zone: ZoneInfo = schedule.zone
        except ValueError as error:
            raise UsageError(str(error)) from None

    def after(self, moment: float) -> Iterator[float]:
        # From a little earlier: a tick that a clock change moves may be due at a time that it does not name.
        for tick in CronSim(self._cron, datetime.fromtimestamp(moment - _LONGEST_CLOCK_CHANGE, self.zone)):
            if tick.timestamp() > moment:
                yield (moment := tick.timestamp())

    def between(self, start: float, end: float) -> Iterator[float]:
        """After `start`, up to and with `end`."""
        return takewhile(lambda tick: tick <= end, self.after(start))

    def newest(self, now: float) -> float:
        """Found by going forward, so that it is always one of the ticks that `after` gives."""
        earlier = CronSim(self._cron, datetime.fromtimestamp(now, self.zone), reverse=True)
        start = min(tick.timestamp() for tick in islice(earlier, 3))
        return max(self.between(start - 1, now), default=start)

    def label(self, tick: float) -> str:
        moment = datetime.fromtimestamp(tick, self.zone)
        is_repeated = moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()
        return (moment if is_repeated else moment.replace(tzinfo=None)).isoformat(timespec="minutes")

    def with_offset(self, tick: float) -> str:
        return datetime.fromtimestamp(tick, self.zone).isoformat()

    def parse(self, text: str) -> float:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise UsageError(
                f'--at: "{text}" is not a time', fix="write one such as 2027-01-02T07:00"
            ) from None
        return moment.replace(tzinfo=moment.tzinfo or self.zone).timestamp()
