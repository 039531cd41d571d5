"""The words that every front end takes for filtering and totalling sessions."""

from typing import Literal, get_args

Status = Literal["queued", "running", "succeeded", "failed", "waiting", "paused", "interrupted", "cancelled"]
UsageGroup = Literal["session", "workflow", "step", "model", "day"]

STATUSES: tuple[str, ...] = get_args(Status)
USAGE_GROUPS: tuple[str, ...] = get_args(UsageGroup)
