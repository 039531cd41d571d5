"""The table of commands, each with the same operation in the other front ends that offer it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fronts import Http, Mcp

import reach_flow

LOOP = "workflows/loop.yaml"
LAST_ITEM = "row {last}"


class Operation(NamedTuple):
    line: str
    shows: str
    """In every front end's answer. `{last}` is the last item of a loop."""
    library: Callable[[Path], object] | None = None
    http: Callable[[Http], object] | None = None
    mcp: Callable[[Mcp], object] | None = None
    repeatable: bool = True
    leaves: tuple[str, str] | None = None
    """A session, and its status when the operation has been followed by a run."""
    effect: Callable[[Path], bool] = lambda root: True
    """Whether the project shows that it was done."""


def has_cron_line(root: Path) -> bool:
    return "reach-flow" in (root.parent / "crontab.txt").read_text()


def has_only_todays_ticks(root: Path) -> bool:
    """`gc` spares those, since day budgets count their model calls."""
    return len(reach_flow.sessions(workflow="hourly", root=root)) <= 25


# In the order in which they run: those that only read, those that write, and last what drops the history.
OPERATIONS = [
    Operation(f"validate {LOOP}", "", lambda root: reach_flow.validate(root / LOOP)),
    Operation(f"plan {LOOP} -s loop", "reused", lambda root: reach_flow.plan(root / LOOP, "loop")),
    Operation(f"graph {LOOP}", "s0", http=lambda http: http.get("sessions/loop/graph")),
    Operation("schema", "for_each"),
    Operation("doctor", "state"),
    Operation(
        "sessions",
        "loop",
        lambda root: reach_flow.sessions(root=root),
        lambda http: http.get("sessions?limit=100"),
    ),
    Operation("sessions --all", "hourly@", lambda root: reach_flow.sessions(limit=None, root=root)),
    Operation(
        "show loop",
        "succeeded",
        lambda root: reach_flow.show("loop", root=root),
        lambda http: http.get("sessions/loop"),
        lambda mcp: mcp.call("session_status", session="loop"),
    ),
    Operation(
        "show loop s0",
        "row 0",
        lambda root: reach_flow.show("loop", "s0", root=root),
        lambda http: http.get("sessions/loop/step?step=s0"),
    ),
    Operation(
        "output loop s0",
        LAST_ITEM,
        lambda root: reach_flow.output("loop", "s0", root=root),
        lambda http: http.get("sessions/loop/output?step=s0"),
        lambda mcp: mcp.call("session_status", session="loop", step="s0"),
    ),
    Operation(
        "logs failed",
        "s0[0]",
        lambda root: reach_flow.logs("failed", root=root),
        lambda http: http.get("sessions/failed/logs"),
    ),
    Operation(
        "usage", "loop", lambda root: reach_flow.usage(root=root), lambda http: http.get("usage?by=session")
    ),
    Operation(
        "usage --by model",
        "mock",
        lambda root: reach_flow.usage(by="model", root=root),
        lambda http: http.get("usage?by=model"),
    ),
    Operation("export", LAST_ITEM),
    Operation("export loop s0", LAST_ITEM),
    Operation("export --audit", "hourly@"),
    Operation(
        "tools list",
        "shout",
        http=lambda http: http.get("tools"),
        mcp=lambda mcp: mcp.request("tools/list", {}),
    ),
    Operation("tools describe shout", "capitals"),
    Operation("schedule install workflows/hourly.yaml", "", repeatable=False, effect=has_cron_line),
    Operation("schedule list", "hourly", http=lambda http: http.get("schedules")),
    Operation("schedule remove hourly", "", repeatable=False, effect=lambda root: not has_cron_line(root)),
    Operation("init new", "", repeatable=False, effect=lambda root: (root / "new/workflows").is_dir()),
    Operation(
        f"run {LOOP} -s loop",
        LAST_ITEM,
        lambda root: reach_flow.run(root / LOOP, "loop"),
        lambda http: http.finish("sessions", {"workflow": "loop", "session": "loop"}),
        lambda mcp: mcp.call("loop", session="loop"),
    ),
    Operation(
        "resume loop",
        LAST_ITEM,
        lambda root: reach_flow.resume("loop", root=root),
        lambda http: http.finish("sessions/loop/resume"),
    ),
    Operation("ask hello", "hello", http=lambda http: http.finish("ask", {"task": "hello"})),
    Operation(
        "tools call shout -i text=hello",
        "HELLO",
        http=lambda http: http.finish("tools/shout", {"arguments": {"text": "hello"}}),
        mcp=lambda mcp: mcp.call("shout", text="hello"),
    ),
    Operation(
        "approve yes s0",
        "",
        lambda root: reach_flow.approve("yes", "s0", root=root),
        lambda http: http.post("sessions/yes/approve", {"step": "s0"}),
        repeatable=False,
        leaves=("yes", "succeeded"),
    ),
    Operation(
        "reject no s0",
        "",
        lambda root: reach_flow.reject("no", "s0", root=root),
        lambda http: http.post("sessions/no/reject", {"step": "s0"}),
        repeatable=False,
        leaves=("no", "failed"),
    ),
    Operation(
        "resolve failed s0 --skip",
        "",
        lambda root: reach_flow.resolve("failed", "s0", "skip", root=root),
        lambda http: http.post("sessions/failed/resolve", {"step": "s0", "as": "skip"}),
        repeatable=False,
        leaves=("failed", "succeeded"),
    ),
    Operation(
        "cancel unwanted",
        "",
        lambda root: reach_flow.cancel("unwanted", root=root),
        lambda http: http.post("sessions/unwanted/cancel"),
        repeatable=False,
        effect=lambda root: reach_flow.show("unwanted", root=root)["status"] == "cancelled",
    ),
    Operation(
        "fork loop copy",
        "",
        lambda root: reach_flow.fork("loop", "copy", root=root),
        repeatable=False,
        leaves=("copy", "succeeded"),
    ),
    Operation("undo edits", "", repeatable=False, effect=lambda root: not any(root.glob("out/*"))),
    Operation("backup copy.db", "", repeatable=False, effect=lambda root: (root / "copy.db").is_file()),
    Operation(
        "gc --older-than 0s",
        "",
        repeatable=False,
        effect=has_only_todays_ticks,
    ),
]
