"""The project that workloads and commands are timed in, and its mock model's replies."""

import json
import sys
from pathlib import Path

from history import HOUR, store_earlier_ticks
from measuring import COMMAND, timed_process

FILES = {
    "job.py": "def upper(text): return text.upper()",
    "child.yaml": "inputs: {x: 0}\nsteps: [{id: a, set: '{{ inputs.x }}'}]",
    "prompt.j2": "{% for n in range(5) %}{% if n % 2 %}row {{ item }}: {{ n }};{% endif %}{% endfor %}",
    "note.txt": "一行文字",
    "empty.db": "",
    "tools/words.py": '''
from reach_flow import tool

@tool
def shout(text: str) -> str:
    """Put a text in capitals."""
    return text.upper()
''',
    "server.py": """
from mcp.server import MCPServer

server = MCPServer("words", log_level="ERROR")

@server.tool(structured_output=False)
async def shout(text: str) -> str:
    return text.upper()

server.run()
""",
    "workflows/hourly.yaml": """
schedule: {cron: "0 * * * *", timezone: UTC, keep: 36500d}
steps:
  - {id: fetch, run: echo news; echo fetched >&2}
  - {id: digest, llm: "{{ steps.fetch.output }}"}
""",
}


def echo(body: bytes) -> dict:
    """Passes the prompt to the first tool if there is one, and repeats the last message."""
    request = json.loads(body)
    last = request["messages"][-1]
    if last["role"] == "tool" or not request.get("tools"):
        return {"content": last["content"]}
    name, arguments = request["tools"][0]["function"]["name"], json.dumps({"text": last["content"]})
    call = {"id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"content": None, "tool_calls": [call]}


def make_project(root: Path, url: str, workflows: dict[str, list[dict]]) -> Path:
    """Each workflow has the input `n`, and its steps are s0, s1 and so on."""
    settings = {"defaults": {"model": "m"}, "models": {"m": {"model": "openai/mock", "api_base": url}}}
    texts = FILES | {"reach-flow.yaml": json.dumps(settings), ".env": f"URL={url}\nPYTHON={sys.executable}"}
    for name, steps in workflows.items():
        numbered = [{"id": f"s{place}", **step} for place, step in enumerate(steps)]
        texts[f"workflows/{name}.yaml"] = json.dumps({"inputs": {"n": 1}, "steps": numbered})
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def add_history(root: Path, hours: int) -> None:
    """A tick for each past hour, with its checkpoints, log and model call. The state must be new."""
    timed_process([COMMAND, "run", "workflows/hourly.yaml"], root)
    store_earlier_ticks(root, hours - 1, HOUR)
