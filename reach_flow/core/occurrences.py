"""Where a short secret stands in a text. Unlike a long one, it may be there by chance."""

import re
from functools import lru_cache
from hashlib import pbkdf2_hmac

from msgspec import Struct

BEYOND_CHANCE = 16
"""Text of this length is the secret wherever it stands."""
_REACH = 32
_WORD_END = re.compile(r"[A-Za-z0-9]*\Z")
_WORD_START = re.compile(r"[A-Za-z0-9]*")
_ROUNDS = 100_000


class Occurrence(Struct, frozen=True, gc=False):
    """The name of a secret, and the rest of the word that its text is in."""

    name: str
    before: str = ""
    after: str = ""

    @classmethod
    def at(cls, name: str, found: re.Match[str]) -> Occurrence:
        text, (start, end) = found.string, found.span()
        before = _WORD_END.search(text, max(0, start - _REACH), start)
        after = _WORD_START.match(text, end, end + _REACH)
        assert before and after
        return cls(name, before[0], after[0])

    @property
    def is_whole_word(self) -> bool:
        return not (self.before or self.after)

    def is_inside_number(self, text: str) -> bool:
        return text.isdigit() and (self.before[-1:].isdigit() or self.after[:1].isdigit())


def as_word(text: str) -> str:
    """A pattern for the text where it is not a piece of a longer word or number."""
    return rf"(?<![A-Za-z0-9])(?<![0-9]\.){re.escape(text)}(?![A-Za-z0-9]|\.[0-9])"


@lru_cache(256)
def pin_of(text: str, salt: str) -> str:
    """Tells whether a secret is still the same. Slow, since a short one could be found by trying."""
    return f"{salt}.{pbkdf2_hmac('sha256', text.encode(), salt.encode(), _ROUNDS, 6).hex()}"


def fits_pin(text: str, pin: str) -> bool:
    return pin_of(text, pin.partition(".")[0]) == pin
