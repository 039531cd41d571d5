"""One job on LangGraph: `on_langgraph.py JOB SIZE`. It prints the result.

Long chains use the graph API, since the functional one slows down with length and does not wait for each
task's commit. The two short jobs use the functional API, which is the quicker there.
"""

import operator
import os
import sqlite3
import sys
from typing import Annotated, TypedDict

import bodies
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Send

JOB, SIZE = sys.argv[1], int(sys.argv[2])


class Count(TypedDict):
    x: int


class Waves(TypedDict):
    numbers: Annotated[list[int], operator.add]
    x: int


def chain(saver: SqliteSaver) -> Pregel:
    graph = StateGraph(Count)
    graph.add_node("add", lambda state: {"x": bodies.add_one(state["x"])})
    graph.add_edge(START, "add")
    graph.add_conditional_edges("add", lambda state: "add" if state["x"] < SIZE else END)
    return graph.compile(saver)


def tasks(saver: SqliteSaver) -> Pregel:
    add_one, ten_kilobytes = task(bodies.add_one_in_shell), task(bodies.ten_kilobytes)

    @entrypoint(checkpointer=saver)
    def in_turn(state: Count) -> Count:
        x = state["x"]
        for _ in range(SIZE):
            x = add_one(x).result() if JOB == "shell" else x + len(ten_kilobytes().result())
        return {"x": x}

    return in_turn


def fan_out(saver: SqliteSaver) -> Pregel:
    body = bodies.item_body(JOB)
    # Waves cost less CPU than one large superstep, but would leave threads idle between sleeps.
    wave = SIZE if JOB == "naps" else bodies.AT_ONCE

    def next_wave(state: Waves) -> list[Send] | str:
        done = len(state["numbers"])
        return [Send("item", x) for x in range(done, min(done + wave, SIZE))] or "total"

    graph = StateGraph(Waves)
    graph.add_node("wave", lambda state: {})
    graph.add_node("item", lambda x: {"numbers": [body(x)]})
    graph.add_node("total", lambda state: {"x": bodies.total(state["numbers"])})
    graph.add_edge(START, "wave")
    graph.add_conditional_edges("wave", next_wave)
    graph.add_edge("item", "wave")
    return graph.compile(saver)


def result() -> int:
    connection = sqlite3.connect("peer.db", check_same_thread=False)
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    build = {"chain": chain, "resume": chain, "shell": tasks, "outputs": tasks}.get(JOB, fan_out)
    config = {
        "configurable": {"thread_id": "job"},
        "recursion_limit": 10**6,
        "max_concurrency": bodies.AT_ONCE,
    }
    start = None if JOB == "resume" else {"x": 0}
    return build(SqliteSaver(connection)).invoke(start, config, durability="sync")["x"]


if __name__ == "__main__":
    print(result(), flush=True)
    # The other two also end without taking their objects apart.
    os._exit(0)
