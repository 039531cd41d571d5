"""What installed packages add. The search reads every package's metadata, so it is the last resort."""

from functools import cache
lazy from importlib.metadata import EntryPoint, entry_points

KINDS, TOOLS = "reach_flow.kinds", "reach_flow.tools"


@cache
def offered(group: str) -> dict[str, EntryPoint]:
    """Where two packages offer one name, the first on the path has it."""
    return {point.name: point for point in reversed(list(entry_points(group=group)))}


def package_of(point: EntryPoint) -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.module
