"""A conversation as the model sees it: long results cut, and old turns compacted.

All of it follows from the turns and results alone, so a resumed agent sends what it would have sent.
"""

from msgspec import Struct, structs

from reach_flow.core.names import counted
from reach_flow.core.values import encode
from reach_flow.models.chat import Message

LONGEST_RESULT = 8000
_SHORTEST_DROPPED = 300
_LISTED_CALLS = 30


class Exchange(Struct):
    """A reply with all that answers it. It is kept or dropped whole, so no call is parted from its result."""

    reply: Message
    answers: list[Message]
    references: list[str]
    """For each answer: where `read_result` finds the whole of it."""
    calls: list[str]
    size: int = 0


class History:
    def __init__(self, opening: list[Message], most_bytes: int) -> None:
        self.results: dict[str, str] = {}
        self.has_gaps = False
        """Some result is not there in full."""
        self._opening = opening
        self._most_bytes = most_bytes
        self._exchanges: list[Exchange] = []
        self._size = 0
        self._dropped_turns = 0
        self._dropped_calls: list[str] = []

    def shortened(self, reference: str, text: str) -> str:
        self.results[reference] = text
        if len(text) <= LONGEST_RESULT:
            return text
        self.has_gaps, half = True, LONGEST_RESULT // 2
        gap = f"{counted(len(text) - 2 * half, 'character')} left out"
        how = f'read_result(reference="{reference}", offset={half}) gives them'
        return f"{text[:half]}\n[... {gap}; {how} ...]\n{text[-half:]}"

    def add(self, exchange: Exchange) -> None:
        self._exchanges.append(exchange)
        self._measure(exchange)
        if self._size > self._most_bytes:
            # Far at once, so that the provider's cache of the prompt is seldom lost.
            self._compact(self._most_bytes // 2)

    def shrink(self) -> bool:
        """After the model has found it too long. False if nothing more can go."""
        before = self._size
        self._most_bytes = min(self._most_bytes, before * 3 // 4)
        self._compact(before // 2)
        if self._size == before and self._exchanges:
            self._drop_results(self._exchanges[-1])
        return self._size < before

    def messages(self, notes: list[str]) -> list[Message]:
        *messages, task = self._opening
        if self._dropped_turns:
            lines = [
                f"[{counted(self._dropped_turns, 'earlier turn')} left out here. The last calls in them were:"
            ]
            lines += [*self._dropped_calls[-_LISTED_CALLS:], *(f"You noted: {note}" for note in notes)]
            task = structs.replace(task, content=task.content + "\n\n" + "\n".join(lines) + "]")
        messages.append(task)
        for exchange in self._exchanges:
            messages.append(exchange.reply)
            messages += exchange.answers
        return messages

    def _measure(self, exchange: Exchange) -> None:
        before, exchange.size = exchange.size, len(encode([exchange.reply, exchange.answers]))
        self._size += exchange.size - before

    def _compact(self, to_bytes: int) -> None:
        for exchange in self._exchanges[:-1]:
            if self._size > to_bytes:
                self._drop_results(exchange)
        while self._size > to_bytes and len(self._exchanges) > 1:
            dropped = self._exchanges.pop(0)
            self._size -= dropped.size
            self._dropped_turns += 1
            self._dropped_calls += [
                f"{call} -> {reference}"
                for call, reference in zip(dropped.calls, dropped.references, strict=False)
            ]
            self.has_gaps = True

    def _drop_results(self, exchange: Exchange) -> None:
        for place, reference in enumerate(exchange.references):
            if len(exchange.answers[place].content) > _SHORTEST_DROPPED:
                stub = f'[left out to save room; read_result(reference="{reference}") gives it]'
                exchange.answers[place] = structs.replace(exchange.answers[place], content=stub)
                self.has_gaps = True
        self._measure(exchange)
