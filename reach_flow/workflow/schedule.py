"""A workflow's `schedule`."""

from datetime import datetime
from typing import Any
lazy import zoneinfo
lazy from zoneinfo import ZoneInfo

from msgspec import Struct
lazy from cronsim import CronSim, CronSimError
lazy from tzlocal import get_localzone

from reach_flow.core.names import nearest
from reach_flow.core.units import parse_duration
from reach_flow.formats.yaml_tree import Node
from reach_flow.workflow.policy import one_of, parse_count
from reach_flow.workflow.reader import Reader

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Schedule(Struct, frozen=True):
    cron: str
    timezone: str | None = None
    catch_up: str = "latest"
    max_runs: int = 3
    keep: float | None = None

    @property
    def zone(self) -> ZoneInfo:
        """Raises ValueError."""
        return parse_zone(self.timezone)


def parse_cron(value: Any) -> str:
    cron = " ".join(_NICKNAMES.get(str(value).strip().lower(), str(value)).split())
    example = 'write minute, hour, day, month and weekday, such as "0 7 * * *", or "@daily"'
    try:
        if len(cron.split()) != 5:
            raise CronSimError("It does not have five fields")
        next(CronSim(cron, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(
            f'"{value}" is no schedule ({str(error).lower() or "it never comes"}); {example}'
        ) from None
    return cron


def parse_zone(name: str | None) -> ZoneInfo:
    """None is the machine's own."""
    try:
        if name is None:
            return get_localzone()
        return zoneinfo.ZoneInfo(name)
    except KeyError, ValueError, OSError:
        if name is None:
            raise ValueError("the machine's time zone has no name; give the schedule a `timezone`") from None
        zones = zoneinfo.available_timezones()
        closest = [zone for zone in sorted(zones) if zone.lower().endswith(f"/{name.lower()}")] or nearest(
            name, zones
        )
        raise ValueError(
            f'unknown time zone "{name}"; use a name such as {(closest or ["Asia/Shanghai"])[0]}'
        ) from None


SCHEDULE_KEYS = {
    "cron": parse_cron,
    "timezone": lambda name: parse_zone(str(name)).key,
    "catch_up": one_of("latest", "all"),
    "max_runs": parse_count,
    "keep": parse_duration,
}


def read_schedule(reader: Reader, node: Node | None) -> Schedule | None:
    if node is None or node.value is None:
        return None
    keys = {"cron": node} if node.text is not None else reader.mapping(node, "`schedule`", SCHEDULE_KEYS)
    if "cron" not in keys:
        reader.fault(node, "`schedule` needs `cron`", 'write `schedule: {cron: "0 7 * * *", ...}`')
    values: dict[str, Any] = {
        key: reader.parsed(each, f"`{key}`", SCHEDULE_KEYS[key], each.data()) for key, each in keys.items()
    }
    return Schedule(**{"cron": "", **values})
