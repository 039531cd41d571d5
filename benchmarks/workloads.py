"""The table of workloads: every step kind, and the shapes of input that strain an engine."""

from collections.abc import Callable
from typing import NamedTuple

SMALL = 3
HOURS_IN_A_YEAR = 8760
EACH = {"for_each": "{{ range(inputs.n) }}", "max_concurrent": 8}
ROW = {"text": "row {{ item }}"}
WIDE_ROW = {f"c{n}": f"值 {n}" for n in range(60)}
CHAT = {"messages": [{"role": "user", "content": "row {{ item }}"}]}
FOLDER = "out/{{ inputs.n }}"


class Workload(NamedTuple):
    usual: int
    steps: list[dict]
    output: Callable[[int], object] | None
    """What a session with this `n` must give; None if all of its items must wait for a person."""
    counts: str = "n"
    """What the size is: the input `n`, or a number of `sessions` or of `hours` of history."""

    @property
    def sizes(self) -> tuple[int, int, int]:
        return SMALL, self.usual, self.usual * 10


def each(item: Callable[[int], object]) -> Callable[[int], list]:
    return lambda n: [item(place) for place in range(n)]


rows, shouted, places = each("row {}".format), each("ROW {}".format), each(int)
notes = each(lambda place: "一行文字")
PYTHON = [EACH | {"python": "job.py:upper", "with": ROW}]

WORKLOADS = {
    "set": Workload(2000, [EACH | {"set": {"twice": "{{ item * 2 }}"}}], each(lambda n: {"twice": n * 2})),
    "run": Workload(100, [EACH | {"run": "echo row {{ item }}"}], rows),
    "python": Workload(1000, PYTHON, shouted),
    "llm, a prompt file with logic": Workload(
        400, [EACH | {"llm": {"prompt_file": "prompt.j2"}}], each("row {0}: 1;row {0}: 3;".format)
    ),
    "agent, with a tool call": Workload(
        100, [EACH | {"agent": {"prompt": ROW["text"], "tools": ["shout"]}}], shouted
    ),
    "tool": Workload(
        200,
        [EACH | {"tool": {"name": "read_file", "allow": {"read": ["."]}}, "with": {"path": "note.txt"}}],
        notes,
    ),
    "mcp": Workload(
        100,
        [EACH | {"mcp": {"command": ["{{ env.PYTHON }}", "server.py"], "tool": "shout"}, "with": ROW}],
        shouted,
    ),
    "http": Workload(
        300,
        [
            EACH | {"http": {"url": "{{ env.URL }}/chat/completions", "json": CHAT}},
            {"set": "{{ steps.s0.output | map(attribute='choices.0.message.content') | list }}"},
        ],
        rows,
    ),
    "sql": Workload(
        400,
        [EACH | {"sql": {"database": "empty.db", "query": "SELECT :n AS n", "params": {"n": "{{ item }}"}}}],
        each(lambda n: [{"n": n}]),
    ),
    "read": Workload(1000, [EACH | {"read": "note.txt"}], notes),
    "write, then files": Workload(
        200,
        [
            EACH | {"write": {"path": FOLDER + "/{{ item }}.txt", "data": "x"}},
            {"files": FOLDER + "/*"},
            {"set": "{{ steps.s1.output | length }}"},
        ],
        int,
    ),
    "append": Workload(
        200,
        [
            EACH | {"write": {"path": FOLDER + ".jsonl", "data": {"n": "{{ item }}"}, "append": True}},
            {"read": FOLDER + ".jsonl"},
            {"set": "{{ steps.s1.output | map(attribute='n') | sort }}"},
        ],
        places,
    ),
    "sleep": Workload(500, [EACH | {"sleep": 0}], each(lambda place: None)),
    "approval": Workload(500, [EACH | {"approval": "row {{ item }}?"}], None),
    "nested steps": Workload(
        1000,
        [EACH | {"steps": [{"id": "a", "set": "{{ item }}"}, {"id": "b", "set": "{{ steps.a.output }}"}]}],
        places,
    ),
    "workflow": Workload(1000, [EACH | {"workflow": "child.yaml", "with": {"x": "{{ item }}"}}], places),
    "repeat": Workload(
        500, [{"repeat": {"until": "output == inputs.n", "max": 10**6}, "set": "{{ (last or 0) + 1 }}"}], int
    ),
    "rows of 60 columns": Workload(
        2000,
        [
            {"set": f"{{{{ [{WIDE_ROW}] * inputs.n }}}}"},
            {"write": {"path": FOLDER + ".csv", "data": "{{ steps.s0.output }}"}},
            {"read": FOLDER + ".csv"},
        ],
        each(lambda place: WIDE_ROW),
    ),
    "a big output, in 10 kB": Workload(
        500,
        [
            {"run": "head -c {{ inputs.n }}0000 /dev/zero | tr '\\0' x"},
            {"run": "tr x y", "stdin": "{{ steps.s0.output }}"},
        ],
        lambda n: "y" * n * 10_000,
    ),
    "short sessions, 8 at once": Workload(8, PYTHON, shouted, counts="sessions"),
    "a short session, after hourly ticks": Workload(HOURS_IN_A_YEAR, PYTHON, shouted, counts="hours"),
}
