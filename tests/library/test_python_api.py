import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import GATE

import reach_flow
from reach_flow import NotFound

DOUBLE = """
    description: Double a number.
    inputs: {n: {type: integer}}
    steps: [{id: double, run: "echo x >> log; echo $(( {{ inputs.n }} * 2 ))", parse: json}]
"""


@pytest.fixture
def path(project):
    project.flow(DOUBLE)
    return project.root / "w.yaml"


def test_a_run_gives_what_the_command_prints_and_shares_its_sessions(project, path):
    result = reach_flow.run(path, session="abc", inputs={"n": 21})
    assert (result.status, result.output, result.counts.ran) == ("succeeded", 42, 1)
    assert result.to_dict().keys() == project.run().keys() and project.lines() == ["x"]
    assert reach_flow.plan(path, "abc", inputs={"n": 1})["steps"][0]["action"] == "runs"
    assert reach_flow.resume("abc", root=project.root, rerun="double").counts.ran == 1
    assert reach_flow.output("abc", "double", root=project.root) == 42


def test_a_mistake_raises_and_a_failed_step_is_a_result(project, path):
    with pytest.raises(reach_flow.UsageError, match='"n"'):
        reach_flow.run(path)
    with pytest.raises(TypeError, match="input"):
        reach_flow.run(path, input={})
    project.flow("steps: [{id: a, run: exit 3}]")
    assert reach_flow.run(path).status == "failed"


@pytest.mark.parametrize(
    ("function", "arguments", "error"),
    [
        ("run", {"session": 5}, "TypeError: `session` must be text or None, not 5"),
        ("run", {"workflow": None}, "TypeError: `workflow` must be text or a path"),
        ("run", {"inputs": "n=1"}, "TypeError: `inputs` must be a mapping"),
        ("run", {"inputs_from": {"n": 1}}, "TypeError: `inputs_from` must be a mapping from names to text"),
        ("run", {"rerun": [1]}, "TypeError: `rerun` must be text or a list of text"),
        ("run", {"new": "no"}, "TypeError: `new` must be True or False"),
        ("run", {"on_event": asyncio.sleep}, "TypeError: `on_event` must be a function that is not async"),
        ("plan", {"limit": "2"}, "TypeError: `limit` must be a whole number"),
        ("plan", {"limit": 0}, "ValueError: `limit` must be at least 1"),
        ("resume", {"session": None}, "TypeError: `session` must be text, not None"),
        ("sessions", {"roots": "."}, "TypeError: unexpected keyword argument 'roots'"),
        ("sessions", {"limit": -1}, "ValueError: `limit` cannot be negative"),
        ("usage", {"by": "week"}, "ValueError: `by` takes one or more of session"),
        ("resolve", {"session": "a", "step": "b", "how": True}, "TypeError: `how` must be 'done' or"),
        ("as_langchain_tool", {"name": "read_file", "allow": {"read": "/data"}}, "TypeError: `allow` must"),
    ],
)
def test_a_wrong_argument_is_named_before_anything_runs(project, path, function, arguments, error):
    workflow = {"workflow": path} if function in ("run", "plan") else {}
    with pytest.raises((TypeError, ValueError)) as caught:
        getattr(reach_flow, function)(**workflow | arguments, root=project.root)
    assert caught.exconly().startswith(error)
    assert not (project.root / "var").exists()


def test_validate_finds_a_workflow_under_the_root_and_raises_every_fault(project, path):
    reach_flow.validate("w.yaml", root=project.root)
    project.flow("steps: [{id: a, rnu: x}, {id: b, set: '{{ steps.c.output }}'}]")
    with pytest.raises(reach_flow.UsageError) as caught:
        reach_flow.validate("w.yaml", root=project.root)
    assert len(caught.value.faults) == 2


def test_an_unknown_session_or_step_is_not_found(project, path):
    reach_flow.run(path, "abc", inputs={"n": 1})
    for names in (["abd"], ["abc", "triple"]):
        with pytest.raises(NotFound):
            reach_flow.output(*names, root=project.root)


@pytest.mark.parametrize("is_async", [False, True])
def test_an_exception_in_the_callback_pauses_the_session_and_reaches_the_caller(project, path, is_async):
    project.flow("steps: [{id: b, run: sleep 10}]")

    def fail(event):
        if event.address == "b":
            raise LookupError

    with pytest.raises(LookupError):
        if is_async:
            asyncio.run(reach_flow.arun(path, "abc", on_event=fail))
        else:
            reach_flow.run(path, "abc", on_event=fail)
    assert reach_flow.show("abc", root=project.root)["status"] == "paused"


def test_it_works_from_threads_and_inside_a_running_loop(path):
    def double(n):
        return reach_flow.run(path, f"s{n}", inputs={"n": n}).output

    async def notebook():
        return [double(7), (await reach_flow.arun(path, inputs={"n": 8})).output]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(double, range(4))) == [0, 2, 4, 6]
    assert asyncio.run(notebook()) == [14, 16]


def test_events_come_on_the_callers_thread_and_ctrl_c_pauses_the_session(project, path):
    project.flow(f'steps: [{{id: a, set: 1}}, {{id: b, run: "{GATE}"}}]')
    threads = set()

    def interrupt(event):
        threads.add(threading.current_thread())
        if event.address == "b":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reach_flow.run(path, "abc", on_event=interrupt)
    assert threads == {threading.current_thread()}
    assert reach_flow.show("abc", root=project.root)["status"] == "paused"


def test_cancelling_the_async_form_pauses_the_session(project, path):
    project.flow(f'steps: [{{id: b, run: "{GATE}"}}]')

    async def main():
        task = asyncio.create_task(reach_flow.arun(path, "abc"))
        while not project.lines():
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert reach_flow.sessions(root=project.root)[0]["status"] == "paused"


def test_decisions(project, path):
    project.flow(
        "steps: [{id: a, approval: {message: Sure, inputs: {n: 1}}}, {id: b, once: true, run: 'false'}]"
    )
    assert reach_flow.run(path, "abc").waiting[0]["step"] == "a"
    reach_flow.approve("abc", inputs={"n": 2}, by="lead", root=project.root)
    assert reach_flow.run(path, "abc").waiting[0]["step"] == "b"
    reach_flow.resolve("abc", "b", "done", output={"id": 7}, root=project.root)
    assert reach_flow.run(path, "abc").output == {"id": 7}


def test_the_callers_signals_folder_and_environment_stay_as_they_were(project, server):
    project.write(".env", "ONLY_HERE=1")
    project.edit("reach-flow.yaml", "openai/m", "hosted_vllm/m")
    project.flow("steps: [{id: a, run: echo $ONLY_HERE}, {id: b, llm: hi}]")
    script = """if True:
        import os, signal, reach_flow
        def state(): return dict(os.environ), os.getcwd(), [signal.getsignal(n) for n in (2, 15, 17)]
        before = state()
        assert reach_flow.run("project/w.yaml").output == "ok"
        assert state() == before, set(os.environ.items()) ^ set(before[0].items())
    """
    subprocess.run([sys.executable, "-c", script], cwd=project.root.parent, env=project.env, check=True)


def test_langchain_calls_a_workflow_and_a_tool(project, path):
    double = reach_flow.as_langchain_tool(path)
    assert (double.description, list(double.args)) == ("Double a number.", ["n"])
    assert double.invoke({"n": 4}) == "8" == asyncio.run(double.ainvoke({"n": 4}))
    assert "whole number" in double.invoke({"n": "many"})
    note = project.write("notes/a.txt", "你好")
    read = reach_flow.as_langchain_tool("read_file", root=project.root, allow={"read": [str(note.parent)]})
    assert "你好" in read.invoke({"path": "notes/a.txt"}) and "Double" not in read.invoke({"path": "w.yaml"})


def test_a_session_is_not_found_also_before_there_is_any_state(project):
    with pytest.raises(reach_flow.NotFound, match="no session"):
        reach_flow.show("abc", root=project.root)


def test_an_unknown_status_is_refused(project):
    with pytest.raises(ValueError, match="queued"):
        reach_flow.sessions("done", root=project.root)
