"""Why a step's items run again, said once for the step."""

from collections import Counter

_MOST_NAMED = 3


def summarise(reasons: Counter[str]) -> str:
    if len(reasons) == 1:
        return next(iter(reasons))
    commonest = reasons.most_common(_MOST_NAMED)
    named = [f"{reason} ({count:,})" for reason, count in commonest]
    rest = reasons.total() - sum(count for _, count in commonest)
    return "; ".join(named + [f"other reasons ({rest:,})"] * bool(rest))
