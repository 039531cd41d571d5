import json
import socket
import subprocess
import sys

import pytest
from harness import is_alive, wait_for
from mock_server import chat

from reach_flow.tools.servers import _names_for_model

SERVER = """
import os, sys, time
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

open("pids", "a").write(f"{os.getpid()}\\n")
print("warming up", file=sys.stderr)
server = MCPServer("test")

@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")

@server.tool()
def header(name: str, ctx: Context) -> str:
    return ctx.request_context.request.headers[name]

@server.tool()
def refuse() -> str:
    raise ToolError("not today")

@server.tool()
def die() -> str:
    os._exit(7)

@server.tool()
def hang() -> str:
    open("log", "a").write("hanging\\n")
    time.sleep(600)

if sys.argv[1:]:
    import uvicorn
    uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[1]))
else:
    server.run()
"""


def using(project, server, *calls, **entry):
    project.write("server.py", SERVER)
    steps = [
        {"id": f"s{number}", "tool": f"box.{name}", "with": arguments, "on_error": "continue"}
        for number, (name, arguments) in enumerate(calls)
    ]
    outputs = {
        step["id"]: "{{ steps.ID.error or steps.ID.output }}".replace("ID", step["id"]) for step in steps
    }
    project.flow({"tools": {"box": {"mcp": server, **entry}}, "steps": steps, "outputs": outputs})


def results(project):
    return list(project.run(code=None)["output"].values())


def test_one_connection_with_only_its_own_variables(project):
    project.env["API_KEY"] = "very-secret-value"
    server = {"command": "python server.py", "env": {"MINE": "yes"}}
    calls = [("variable", {"name": "MINE"}), ("refuse", {}), ("variable", {"name": "API_KEY"}), ("dye", {})]
    using(project, server, *calls)
    mine, refusal, key, unknown = results(project)
    assert (mine, key) == ("yes", "unset")
    assert "not today" in refusal
    assert 'no tool "dye"' in unknown
    (pid,) = project.lines("pids")
    assert not is_alive(pid)
    assert "warming up" in project.cli("logs", "abc").stdout


def test_a_server_that_dies_starts_again(project):
    using(project, "python server.py", ("die", {}), ("variable", {"name": "LANG"}))
    death, language = results(project)
    assert "exited with code 7" in death
    assert language == "C.UTF-8"


def test_a_server_ends_with_a_killed_run_and_once_is_not_repeated(project):
    using(project, "python server.py", ("hang", {}), once=True)
    project.crash(project.lines)
    wait_for(lambda: not is_alive(project.lines("pids")[0]))
    project.run(code=3)
    assert project.lines() == ["hanging"]


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ("no-such-program", "No such file"),
        ("sh -c 'echo bad setup >&2; exit 4'", "exited with code 4"),
        ({"command": ["sh", "-c", "cat > /dev/null"], "start_timeout": "0.1s"}, "`start_timeout` of 0.1 s"),
    ],
)
def test_a_server_that_does_not_start(project, server, message):
    project.flow({"steps": [{"id": "a", "mcp": server}]})
    project.cli("run", "w.yaml", code=1)
    assert message in project.stderr


def test_http_with_headers(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", "headers": {"X-Team": "blue"}}
        using(project, server, ("header", {"name": "x-team"}))
        command = [sys.executable, "server.py", str(listener.fileno())]
        project.started.append(subprocess.Popen(command, cwd=project.root, pass_fds=[listener.fileno()]))
    assert results(project) == ["blue"]
    project.edit("w.yaml", "/mcp", "/other")
    assert "HTTP 404" in results(project)[0]
    using(project, server, ("die", {}))
    assert "gave no result for die" in results(project)[0]


def test_an_address_that_refuses(project, closed_url):
    project.flow({"steps": [{"id": "a", "mcp": f"{closed_url}/mcp"}]})
    project.cli("run", "w.yaml", code=1)
    assert "cannot connect to the MCP server" in project.stderr
    assert "Traceback" not in project.stderr


def test_the_missing_extra_is_named(project):
    project.write("site/sitecustomize.py", "import sys; sys.modules['mcp'] = None")
    project.flow({"steps": [{"id": "a", "mcp": "python server.py"}]})
    project.cli("run", "w.yaml", code=2, env={"PYTHONPATH": str(project.root / "site")})
    assert ".[mcp]" in project.stderr


def test_an_agent_with_a_whole_server_and_a_function_of_the_same_name(project, server):
    project.write("server.py", SERVER)
    project.write("tools/calendar.py", "import reach_flow\n@reach_flow.tool\ndef refuse(): return 'mine'")
    project.env["BOX_PASS"] = "made-up-password"
    box = {"mcp": {"command": "python server.py", "env": {"GIVEN": "{{ secrets.BOX_PASS }}"}}, "timeout": 2}
    agent = {"prompt": "Go", "tools": ["box", "refuse"]}
    project.flow({"secrets": ["BOX_PASS"], "tools": {"box": box}, "steps": [{"id": "a", "agent": agent}]})
    wanted = {"refuse": {}, "box_refuse": {}, "hang": {}, "variable": {"name": "GIVEN"}}
    calls = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for name, arguments in wanted.items()
    ]
    server.script(chat(None, "tool_calls", tool_calls=calls), chat("done"))
    project.run()
    first, second = (request.json for request in server.requests)
    assert {each["function"]["name"] for each in first["tools"]} >= {*wanted, "die", "header"}
    mine, theirs, hung, given = (each["content"] for each in second["messages"] if each["role"] == "tool")
    assert mine == "mine"
    assert "not today" in theirs
    assert "timed out" in hung
    assert "unset" not in given
    assert b"made-up-password" not in project.stored()


def test_approve_on_a_server_holds_each_call(project):
    using(project, "python server.py", ("hang", {}), approve=True)
    assert "box.hang" in json.dumps(project.run(code=3)["waiting"])
    assert not project.lines()


def test_names_that_clash_or_do_not_fit():
    chosen = dict.fromkeys([("a", "get"), ("b", "get"), ("a", "recall"), ("a", "x.y"), ("b", "a_get")])
    assert list(_names_for_model(chosen, ["recall"]).values()) == [
        "a_get",
        "b_get",
        "a_recall",
        "x_y",
        "a_get_2",
    ]
