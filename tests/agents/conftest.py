import json

import pytest
from mock_server import chat


def calls(*pairs):
    """A reply with these (name, arguments) calls."""
    made = [
        {
            "id": f"c{place}",
            "type": "function",
            "function": {
                "name": name,
                "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
            },
        }
        for place, (name, arguments) in enumerate(pairs)
    ]
    return chat(None, "tool_calls", tool_calls=made)


class Model:
    """Answers by how far the conversation is, so that it needs no memory of what it was asked before."""

    calls = staticmethod(calls)

    def __init__(self, server):
        self.server = server

    def says(self, *turns):
        """A turn is a final answer, one (name, arguments) call, or a list of calls. The last one repeats."""

        def reply(request):
            done = sum(message["role"] == "assistant" for message in request.json["messages"])
            turn = turns[min(done, len(turns) - 1)]
            return (
                chat(turn) if isinstance(turn, str) else calls(*(turn if isinstance(turn, list) else [turn]))
            )

        self.server.reply = reply

    @property
    def results(self):
        """The tool results in the last request."""
        return [
            each["content"] for each in self.server.requests[-1].json["messages"] if each["role"] == "tool"
        ]


@pytest.fixture
def model(server):
    return Model(server)
