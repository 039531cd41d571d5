import asyncio
import shlex
from contextlib import asynccontextmanager

from harness import BIN, GATE, wait_for
from mcp import Client, StdioServerParameters

GREET = """
description: Greets somebody.
inputs: {who: {type: string}}
steps:
  - {id: noise, run: echo noise}
  - {id: greet, set: "hello {{ inputs.who }}"}
"""
TOOLS = '''
from reach_flow import tool

@tool
def add(a: int, b: int = 1) -> int:
    """Adds."""
    print("noise")
    return a + b
'''


@asynccontextmanager
async def connected(project, *flags):
    arguments = ["mcp", "-C", str(project.root), *flags]
    server = StdioServerParameters(
        command=str(BIN / "reach-flow"), args=arguments, env=project.env, cwd=project.root.parent
    )
    async with asyncio.timeout(100), Client(server) as client:
        yield client


async def call(client, name, is_error=False, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error == is_error, result
    return result.structured_content


def test_workflows_and_tools_are_listed_and_run(project):
    project.write("workflows/greet.yaml", GREET)
    project.write("workflows/broken.yaml", "steps: [{id: a, rum: x}]")
    project.write("tools/sums.py", TOOLS)
    progress = []

    async def hear(done, total, message):
        progress.append(message)

    async def use():
        async with connected(project) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert set(tools) == {"add", "broken", "greet", "session_status"}
            assert tools["greet"].description == "Greets somebody."
            assert set(tools["greet"].input_schema["properties"]) == {"who", "session"}
            assert "rum" in (await call(client, "broken", True))["error"]
            assert "who" in (await call(client, "greet", True))["error"]
            assert "unknown tool" in (await call(client, "read_file", True, path="x"))["error"]
            result = await client.call_tool("greet", {"who": "世界"}, progress_callback=hear)
            session = result.structured_content["session"]
            assert result.structured_content["output"] == "hello 世界"
            status = await call(client, "session_status", session=session)
            assert (status["status"], status["output"]) == ("succeeded", "hello 世界")
            assert (await call(client, "add", a=2, b=None))["output"] == 3
            assert "belongs to" in (await call(client, "add", True, a=2, session=session))["error"]
            assert progress[-1] == f"session {session}: succeeded"

    asyncio.run(use())


def test_a_person_approves_with_the_command_in_the_result(project):
    project.write("workflows/pay.yaml", "steps: [{id: check, approval: Pay it}, {id: pay, set: paid}]")

    async def use():
        async with connected(project) as client:
            waiting = await call(client, "pay")
            assert (await call(client, "pay", session=waiting["session"]))["status"] == "waiting"
            typed = waiting["next"].partition("to approve: ")[2].splitlines()[0]
            project.cli(*shlex.split(typed)[1:], cwd=project.root.parent)
            assert (await call(client, "pay", session=waiting["session"]))["output"] == "paid"

    asyncio.run(use())


def test_paths_stay_in_the_root_and_built_in_tools_in_what_is_allowed(project):
    project.write(
        "workflows/show.yaml", "inputs: {file: {type: path}}\nsteps: [{id: a, read: '{{ inputs.file }}'}]"
    )
    project.write(
        "reach-flow.yaml",
        "tools: {cat: {description: Shows., parameters: {file: {type: path}}, run: 'cat {{ file }}'}}",
    )
    project.write("notes/a.txt", "inside")
    outside = project.write("../outside.txt", "outside")
    (project.root / "link.txt").symlink_to(outside)

    async def use():
        async with connected(project, "--allow-read", str(project.root / "notes")) as client:
            assert (await call(client, "show", file="notes/a.txt"))["output"] == "inside"
            for path in ("../outside.txt", str(outside), "link.txt", "~/outside.txt", ".env", "var/x"):
                assert "outside the project" in (await call(client, "show", True, file=path))["error"]
            assert (await call(client, "cat", file="notes/a.txt"))["output"] == "inside"
            assert "outside the project" in (await call(client, "cat", True, file="link.txt"))["error"]
            names = {tool.name for tool in (await client.list_tools()).tools}
            assert "read_file" in names and not names & {"write_file", "shell", "http"}
            assert "inside" in (await call(client, "read_file", path="notes/a.txt"))["output"]
            await call(client, "read_file", True, path="link.txt")

    asyncio.run(use())


def test_calls_overlap_and_a_cancelled_one_pauses_its_session(project):
    project.write("workflows/slow.yaml", f"steps:\n  - id: gate\n    run: {GATE}\n")

    async def use():
        async with connected(project) as client:
            named = asyncio.create_task(call(client, "slow", session="abc"))
            others = [asyncio.create_task(call(client, "slow")) for _ in range(2)]
            await asyncio.to_thread(wait_for, lambda: len(project.lines()) == 3)
            named.cancel()
            while (status := (await call(client, "session_status", session="abc"))["status"]) == "running":
                await asyncio.sleep(0.05)
            assert status == "paused"
            project.write("go", "")
            assert len({result["session"] for result in await asyncio.gather(*others)}) == 2
            assert (await call(client, "slow", session="abc"))["status"] == "succeeded"

    asyncio.run(use())
