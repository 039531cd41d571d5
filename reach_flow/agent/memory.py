"""The tools that work on the conversation itself: `remember`, `recall` and `read_result`."""

from reach_flow.agent.history import LONGEST_RESULT, History
from reach_flow.core.errors import StepError
from reach_flow.core.values import Json
from reach_flow.steps.set import Set
from reach_flow.tools.tool import Call, Tool, as_step

_PIECE = LONGEST_RESULT - 200


def _schema(required: dict[str, str], optional: dict[str, str]) -> Json:
    properties = {name: {"type": kind} for name, kind in (required | optional).items()}
    return {"type": "object", "properties": properties, "required": list(required)}


_REMEMBER = _schema({"note": "string"}, {})
_RECALL = _schema({}, {"query": "string"})
_READ_RESULT = _schema({"reference": "string"}, {"offset": "integer"})


class Memory:
    """Rebuilt as a resumed agent goes through its calls again."""

    def __init__(self, history: History) -> None:
        self.notes: list[str] = []
        self._history = history
        tools = (
            Tool(
                "remember", "Keep a note. Notes stay when old turns are left out.", _REMEMBER, self._remember
            ),
            Tool("recall", "List your notes, or those that hold the query.", _RECALL, self._recall),
            Tool(
                "read_result",
                "Read on in a result that was cut or left out.",
                _READ_RESULT,
                self._read_result,
            ),
        )
        self.tools = {tool.name: tool for tool in tools}

    def _remember(self, arguments: dict[str, Json]) -> Call:
        self.notes.append(arguments["note"])
        return Call(as_step(Set("noted")))

    def _recall(self, arguments: dict[str, Json]) -> Call:
        query = arguments.get("query", "").casefold()
        return Call(
            as_step(Set("\n".join(note for note in self.notes if query in note.casefold()) or "no notes"))
        )

    def _read_result(self, arguments: dict[str, Json]) -> Call:
        text, start = (
            self._history.results.get(arguments["reference"]),
            max(0, int(arguments.get("offset", 0))),
        )
        if text is None:
            raise StepError(f'there is no result "{arguments["reference"]}"')
        more = (
            f"\n[it goes on at offset {start + _PIECE} of {len(text)}]" if start + _PIECE < len(text) else ""
        )
        return Call(as_step(Set(text[start : start + _PIECE] + more)))
