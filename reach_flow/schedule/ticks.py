"""The moments of a schedule, in seconds since 1970. A clock change neither doubles nor drops one."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from reach_flow.core.errors import UsageError
from reach_flow.workflow.schedule import Schedule

_LONGEST_CLOCK_CHANGE = 3 * 3600
_YEARS = range(1970, 9000)


class Ticks:
    def __init__(self, schedule: Schedule) -> None:
        self._cron = schedule.cron
        self._is_hourly = len(CronSim(self._cron, datetime(2000, 1, 1)).hours) == 24
        self._is_interval = self._is_hourly or self._cron.startswith("*")
        try:
            self.zone: ZoneInfo = schedule.zone
        except ValueError as error:
            raise UsageError(str(error)) from None

    def after(self, moment: float) -> Iterator[float]:
        # Near a clock change, a tick may be due at a time that it does not name.
        offsets = {self._local(moment + side * _LONGEST_CLOCK_CHANGE).utcoffset() for side in (-1, 1)}
        margin = timedelta(seconds=_LONGEST_CLOCK_CHANGE if len(offsets) > 1 else 0)
        pending: list[float] = []
        for wall in CronSim(self._cron, self._wall(moment) - margin):
            moments = self._moments_of(wall)
            pending = sorted(pending + moments)
            while moments and pending and pending[0] <= moments[0]:
                if (tick := pending.pop(0)) > moment:
                    yield (moment := tick)

    def _moments_of(self, wall: datetime) -> list[float]:
        """When a time on the clock is due. CronSim's own rules drop and double ticks of `0 */2 * * *`."""
        first, second = (wall.replace(tzinfo=self.zone, fold=fold).timestamp() for fold in (0, 1))
        if first <= second:
            return [first, second] if first < second and self._is_interval else [first]
        if self._is_hourly and first - second >= 3600:
            return []
        while self._wall(second) < wall:
            second += 60
        return [second]

    def _local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, self.zone)

    def _wall(self, moment: float) -> datetime:
        return self._local(moment).replace(tzinfo=None, fold=0)

    def between(self, start: float, end: float) -> Iterator[float]:
        """After `start`, up to and with `end`."""
        return takewhile(lambda tick: tick <= end, self.after(start))

    def newest(self, now: float) -> float:
        """Found by going forward, so that it is always one of the ticks that `after` gives."""
        earlier = CronSim(self._cron, self._wall(now), reverse=True)
        start = next(tick for wall in earlier for tick in self._moments_of(wall) if tick <= now)
        return max(self.between(start, now), default=start)

    def label(self, tick: float) -> str:
        moment = self._local(tick)
        is_repeated = moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()
        return (moment if is_repeated else moment.replace(tzinfo=None)).isoformat(timespec="minutes")

    def with_offset(self, tick: float) -> str:
        return self._local(tick).isoformat()

    def parse(self, text: str) -> float:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise UsageError(
                f'--at: "{text}" is not a time', fix="write one such as 2027-01-02T07:00"
            ) from None
        if moment.year not in _YEARS:
            raise UsageError(f"--at {text} is not in the years {_YEARS[0]} to {_YEARS[-1]}")
        return moment.replace(tzinfo=moment.tzinfo or self.zone).timestamp()
