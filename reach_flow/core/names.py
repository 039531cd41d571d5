"""What to say when a name is wrong."""

from collections.abc import Iterable
lazy from difflib import get_close_matches

_MOST_LISTED = 20


def nearest(name: str, known: Iterable[str], most: int = 1) -> list[str]:
    by_folded = {candidate.casefold(): candidate for candidate in known}
    return [by_folded[match] for match in get_close_matches(name.casefold(), by_folded, most, 0.6)]


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def suggest(name: str, known: Iterable[str], plural: str = "names") -> str:
    """A fix for a wrong name: the nearest right one, and the known ones."""
    known = list(known)
    if not known:
        return f"there are no {plural} here"
    choices = f"known {plural}: {listed(known)}"
    closest = nearest(name, known)
    return f'did you mean "{closest[0]}"? ({choices})' if closest else choices


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
