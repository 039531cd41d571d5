"""A tool-calling agent against a mock model, beside LangGraph's with its SQLite checkpointer.

    python benchmarks/agent_turns.py PYTHON [TURNS ...]

PYTHON is an interpreter with langgraph, langgraph-checkpoint-sqlite and langchain-openai.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mock_model import serving

WORKFLOW = """
defaults: {model: mock}
models: {mock: {model: openai/mock, api_base: "URL"}}
steps:
  - {id: count, agent: {prompt: "TURNS", tools: [add], max_iterations: 100000, compact_at: 10000000}}
"""
TOOL = '''
from reach_flow import tool

@tool
def add(x: int) -> int:
    """Add one."""
    return x + 1
'''
PEER = '''
import sqlite3, sys
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.prebuilt import create_react_agent

def add(x: int) -> int:
    """Add one."""
    return x + 1

connection = sqlite3.connect("peer.db", check_same_thread=False)
connection.execute("PRAGMA synchronous = FULL")
model = ChatOpenAI(model="mock", base_url=sys.argv[1], api_key="none")
agent = create_react_agent(model, [add], checkpointer=SqliteSaver(connection))
config = {"configurable": {"thread_id": "1"}, "recursion_limit": 10**6}
print(agent.invoke({"messages": [("user", sys.argv[2])]}, config, durability="sync")["messages"][-1].content)
connection.close()
'''


def reply(body: bytes) -> dict:
    """As many calls as the first message says, then an answer."""
    messages = json.loads(body)["messages"]
    done = len(messages) // 2
    if done == int(messages[0]["content"]):
        return {"content": "done"}
    function = {"name": "add", "arguments": json.dumps({"x": done})}
    return {"content": None, "tool_calls": [{"id": f"c{done}", "type": "function", "function": function}]}


def timed(command: list, root: Path, database: str) -> tuple[float, float]:
    began = time.monotonic()
    assert subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout == "done\n"
    return time.monotonic() - began, (root / database).stat().st_size / 2**20


def main() -> None:
    url = serving(reply)
    print("| turns | seconds | database MiB | LangGraph's seconds | its MiB | lead |\n" + "| --- " * 6 + "|")
    for turns in sys.argv[2:] or ["200", "400"]:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            (root / "tools").mkdir()
            (root / "tools/counting.py").write_text(TOOL)
            (root / "w.yaml").write_text(WORKFLOW.replace("URL", url).replace("TURNS", turns))
            ours = timed(
                [Path(sys.executable).with_name("reach-flow"), "run", "w.yaml"], root, "var/reach-flow.db"
            )
            theirs = timed([sys.argv[1], "-c", PEER, url, turns], root, "peer.db")
        figures = " | ".join(f"{figure:.2f}" for figure in (*ours, *theirs))
        print(f"| {turns} | {figures} | {theirs[0] / ours[0]:.1f}x |")


if __name__ == "__main__":
    main()
