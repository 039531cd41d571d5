"""Sessions, steps and logs, laid out for people."""

from collections.abc import Iterable, Sequence
from typing import Any

from reach_flow.cli.activity import describe_counts, describe_estimate
from reach_flow.cli.printing import harmless, print_table, say
from reach_flow.core import addresses
from reach_flow.core.names import counted
from reach_flow.core.units import format_cost, format_duration, format_usd
from reach_flow.core.values import brief

type Row = dict[str, Any]
_MOST_PARTS = 40
_LONGEST_VALUE = 400


def print_sessions(rows: Iterable[Row]) -> None:
    cells = [(row["session"], row["workflow"], row["status"], _clock(row["updated_at"])) for row in rows]
    print_table([("SESSION", "WORKFLOW", "STATUS", "UPDATED"), *cells]) if cells else say("no sessions")


def print_session(view: Row) -> None:
    _print_fields({key: value for key, value in view.items() if key not in ("steps", "decisions")})
    rows = [("STEP", "STATUS", "TIME", "")]
    for step in view["steps"]:
        is_single = addresses.plain(step["step"]) == step["step"]
        rows.append(_row(step, step["status"] if is_single else describe_counts(step["counts"])))
    print()
    print_table(rows)
    if decisions := view["decisions"][-_MOST_PARTS:]:
        print()
        print_table(
            (_clock(each["at"]), each["by"], each["decision"], each["step"], each["comment"] or "")
            for each in decisions
        )


def print_step(view: Row, whole: bool) -> None:
    _print_fields({key: value for key, value in view.items() if key != "parts"})
    parts = sorted(view["parts"], key=lambda part: part["status"] in ("succeeded", "skipped"))
    shown = parts if whole else parts[:_MOST_PARTS]
    if parts:
        print()
        print_table([("STEP", "STATUS", "TIME", ""), *(_row(part, part["status"]) for part in shown)])
    if len(shown) < len(parts):
        print(f"and {len(parts) - len(shown):,} more; -v shows all")


def print_plan(plan: Row) -> None:
    if schedule := plan.get("schedule"):
        print(
            f"schedule {schedule['name']}: {schedule['cron']} in {schedule['timezone']}",
            *schedule["remarks"],
            sep="\n",
        )
        print(f"due: {', '.join(schedule['due']) or 'nothing'}\nnext: {', '.join(schedule['next'])}")
        if not schedule["due"]:
            return
    rows, above = [], None
    for step in plan["steps"]:
        cost = f" ({describe_estimate(step['estimate'])})" if step["estimate"] else ""
        name, above = "" if step["step"] == above else step["step"], step["step"]
        rows.append((name, step["action"], _extent(step), step["reason"] + cost))
    print_table(rows)
    if plan["estimate"]:
        print(f"in all: {describe_estimate(plan['estimate'])}")
    for note in plan["notes"]:
        print(harmless(note))
    if plan["pause"]:
        print(f"the run would pause {plan['pause']}")
    rest = describe_counts({name: plan[name] for name in ("reused", "skipped")})
    print(rest if rows else f"nothing to do ({rest})", end="\n" * bool(rest))


def _extent(step: Row) -> str:
    parts = [address for address in step["addresses"] if address != step["step"]]
    if not parts:
        return ""
    is_repeat = all(key.startswith("#") for key in addresses.keys_of(parts[0]))
    return counted(len(parts), "round" if is_repeat else "item")


def print_usage(rows: list[Row], by: Sequence[str]) -> None:
    if not rows:
        say("no model calls")
        return
    figures = ("calls", "input_tokens", "output_tokens", "usd", "unpriced_calls", "presumed_calls")
    total: Row = (
        dict.fromkeys(by, "")
        | {by[0]: "total"}
        | {name: sum(row[name] or 0 for row in rows) for name in figures}
    )
    table = [(*map(str.upper, by), "CALLS", "INPUT", "OUTPUT", "USD")]
    for row in rows + [total] * (len(rows) > 1):
        usd = "-" if row["unpriced_calls"] == row["calls"] else format_usd(row["usd"])
        table.append((*(row[name] for name in by), *(f"{row[name]:,}" for name in figures[:3]), usd))
    print_table(table)
    if total["unpriced_calls"]:
        say(f"without a price, and so not in USD: {counted(total['unpriced_calls'], 'call')}")
    if total["presumed_calls"]:
        say(f"in flight or lost, and counted at their worst case: {counted(total['presumed_calls'], 'call')}")


def log_lines(entry: Row) -> str:
    prefix = f"{_clock(entry['at'])} {entry['step']} | "
    return harmless("\n".join(prefix + line for line in entry["text"].split("\n")))


def _row(step: Row, status: str) -> tuple[str, str, str, str]:
    remark = step["error"] or (step["reason"] and f"ran again: {step['reason']}") or ""
    remark = f"on {step['worker']} {remark}" if step.get("worker") else remark
    return step["step"], status, format_duration(step["seconds"]), remark


def _print_fields(fields: Row) -> None:
    rows = []
    for name, value in fields.items():
        if name == "usage":
            value = (
                value["calls"]
                and f"{format_cost(value['tokens'], value['usd'])} in {counted(value['calls'], 'call')}"
            )
        elif name == "seconds":
            name, value = "time", format_duration(value)
        elif name.endswith("_at"):
            name, value = name.removesuffix("_at"), _clock(value)
        elif name in ("output", "stderr") and value is not None:
            value = brief(value, _LONGEST_VALUE)
        if value:
            rows.append((name, value if isinstance(value, str) else brief(value, _LONGEST_VALUE)))
    print_table(rows)


def _clock(moment: str) -> str:
    return moment[:19].replace("T", " ")
