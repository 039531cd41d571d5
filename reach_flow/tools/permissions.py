"""What an agent's built-in tools may touch."""

from msgspec import Struct

from reach_flow.core.kind import StepContext


class Permissions(Struct, frozen=True, forbid_unknown_fields=True):
    read: list[str] = []
    write: list[str] = []
    hosts: list[str] = []
    commands: list[str] = []


class Grant:
    def __init__(self, allow: Permissions, deny: Permissions, approve: bool, ctx: StepContext) -> None:
        self.allow, self.deny, self.approve, self.ctx = allow, deny, approve, ctx
