"""What a run and its query workers tell each other: JSON, after its length."""

import struct

from msgspec import Raw, Struct

from reach_flow.core.values import Json
from reach_flow.databases.location import Location

LENGTH = struct.Struct("!Q")


class Query(Struct):
    location: Location
    text: str
    params: Json
    write: bool
    max_output: int


class Failure(Struct):
    """The arguments of a `StepError`."""

    message: str
    fix: str
    detail: str
    permanent: bool
    transient: bool
    fatal: bool
    happened: bool | None


class Reply(Struct):
    rows: Raw = Raw(b"[]")
    changed: int = 0
    failure: Failure | None = None
