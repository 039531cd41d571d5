import os
import shutil
import signal
import subprocess
import sys

import pytest
from harness import BIN, GATE, is_alive, wait_for

CODE = """
    import time
    import helper

    def square(n):
        print("squaring", n)
        time.sleep(0.05)
        return n * n + helper.OFFSET
"""
JOB = """
    steps:
      - id: each
        for_each: "{{ range(60) }}"
        max_concurrent: 4
        steps:
          - {id: square, python: job.py:square, with: {n: "{{ item }}"}}
          - id: send
            run: echo {{ item }} >> log; sleep 0.05
            once: {check: "grep -qx {{ item }} log && true"}
          - {id: result, set: "{{ steps.square.output }}"}
"""


def lay_out(project):
    project.write("job.py", CODE)
    project.write("helper.py", "OFFSET = 0")


def test_a_loop_survives_a_killed_worker_then_scheduler_then_run(project, cluster):
    lay_out(project)
    project.flow(JOB)
    project.write("log", "")
    cluster.start()
    process = project.start("--cluster", cluster.address)
    wait_for(lambda: len(project.lines()) >= 8, 90)
    cluster.workers[0].kill()
    wait_for(lambda: len(project.lines()) >= 20, 90)
    cluster.scheduler.kill()
    assert process.wait(60) == 1
    cluster.stop()
    cluster.start()
    project.crash(lambda: len(project.lines()) >= 35, "--cluster", cluster.address)
    assert project.run("--cluster", cluster.address)["output"] == [n * n for n in range(60)]
    assert sorted(map(int, project.lines())) == list(range(60))
    assert project.run()["counts"]["ran"] == 0
    assert project.json("show", "abc", "each[0].square")["worker"] in ("w1", "w2")
    assert "squaring 59" in project.cli("logs", "abc").stdout


def test_an_effect_on_a_lost_worker_is_unknown_and_never_sent_again(project, cluster):
    project.flow("steps: [{id: pay, for_each: [1], once: true, run: echo $PPID >> log; sleep 60}]")
    cluster.start(1)
    process = project.start("--cluster", cluster.address)
    wait_for(project.lines, 90)
    cluster.add_workers(1)
    cluster.workers[0].kill()
    assert process.wait(60) == 3 and len(project.lines()) == 1


def test_timeouts_signals_and_kills_stop_the_remote_work(project, cluster):
    cluster.start(1)
    for count, number in enumerate([None, signal.SIGINT, signal.SIGKILL], 1):
        timeout = "null" if number else "2s"
        project.flow(
            f'steps: [{{id: a, for_each: [1], timeout: {timeout}, run: "echo $$ >> log; sleep 99"}}]'
        )
        process = project.start("--cluster", cluster.address)
        wait_for(lambda count=count: len(project.lines()) == count, 90)
        if number:
            process.send_signal(number)
        assert process.wait(60) == {None: 1, signal.SIGINT: 130, signal.SIGKILL: -9}[number]
        wait_for(lambda: not is_alive(project.lines()[-1]))


@pytest.mark.skipif(not shutil.which("bwrap"), reason="hiding the project from a worker takes bubblewrap")
def test_code_reaches_workers_without_the_folder_and_data_does_not(project, cluster):
    lay_out(project)
    project.write("say.sh", "echo one $1")
    project.flow("""
        steps:
          - {id: a, for_each: [2, 3], python: job.py:square, with: {n: "{{ item }}"}}
          - {id: b, for_each: "{{ steps.a.output }}", run: "sh say.sh {{ item }}"}
    """)
    cluster.start(1, hidden=True)
    assert project.run("--cluster", cluster.address)["output"] == ["one 4", "one 9"]
    project.write("helper.py", "OFFSET = 1")
    project.edit("say.sh", "one", "two")
    assert project.run("--cluster", cluster.address)["output"] == ["two 5", "two 10"]
    project.write("data.txt", "x")
    project.flow("steps: [{id: c, for_each: [1, 2], run: cat data.txt}]")
    assert "does not see the project's folder" in project.run("--cluster", cluster.address, code=1)["error"]
    project.edit("w.yaml", "run:", "cluster: false, run:")
    assert project.run("--cluster", cluster.address)["output"] == ["x", "x"]


def test_models_http_budgets_and_resources_on_a_cluster(project, server, cluster):
    cluster.start(1, "--resources", "GPU=1")
    project.flow("""
        budget: {tokens: 400}
        steps:
          - {id: get, for_each: [1], resources: {GPU: 1}, http: "{{ env.URL }}"}
          - {id: ask, for_each: "{{ range(30) }}", llm: {prompt: "{{ item }}?", max_tokens: 12}}
    """)
    assert project.run("--cluster", cluster.address, code=3)["usage"]["tokens"] <= 400
    assert [project.json("show", "abc", step)["worker"] for step in ("get[1]", "ask[0]")] == ["w1", "w1"]
    project.edit("w.yaml", "GPU: 1}", "GPU: 2}, rerun: always")
    assert "no worker has" in project.run("--cluster", cluster.address, code=1)["error"]


def test_a_local_cluster_runs_many_short_items_in_batches(project):
    project.write("job.py", "def half(n): return 100 // n")
    project.flow("""
        steps:
          - id: a
            for_each: "{{ range(300) }}"
            max_concurrent: 50
            on_error: continue
            python: job.py:half
            with: {n: "{{ (item - 200) | abs }}"}
    """)
    output = project.run("--cluster", "local")["output"]
    assert output == [100 // abs(n - 200) if n != 200 else None for n in range(300)]


def test_a_script_needs_no_main_guard_for_a_local_cluster(project):
    project.flow("steps: [{id: a, for_each: [1], run: echo hi}]")
    script = project.write("s.py", 'import reach_flow as r; print(r.run("w.yaml", cluster="local").output)')
    done = subprocess.run([sys.executable, script], cwd=project.root, env=project.env, capture_output=True)
    assert done.stdout == b"['hi']\n"


def test_the_terminals_ctrl_c_lets_local_workers_tidy_up(project):
    script = "trap 'echo tidy >> log; exit 1' INT; echo start >> log; while :; do sleep 0.05; done"
    project.flow({"steps": [{"id": "a", "for_each": [1], "run": script}]})
    run = subprocess.Popen(
        [BIN / "reach-flow", "run", "w.yaml", "--cluster", "local"],
        cwd=project.root,
        env=project.env,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    project.started.append(run)
    wait_for(project.lines)
    os.killpg(run.pid, signal.SIGINT)
    assert b"Traceback" not in run.communicate()[1]
    assert (run.returncode, project.lines()) == (130, ["start", "tidy"])


def test_a_wrong_address_is_a_clear_error(project):
    project.flow("steps: [{id: a, set: 1}]")
    assert "cannot join" in project.run("--cluster", "nonsense://127.0.0.1:1", code=2)["error"]


def test_only_loopback_and_tls_are_private():
    from reach_flow.cluster.connection import is_private

    addresses = [
        "tcp://127.0.0.1:1",
        "tcp://[::1]:1",
        "tls://192.0.2.1:1",
        "tcp://192.0.2.1:1",
        "tcp://node.example:1",
    ]
    assert list(map(is_private, addresses)) == [True, True, True, False, False]


def test_the_probe_of_a_killed_run_is_removed_and_that_of_a_live_one_is_not(project, cluster):
    def probes():
        return set(project.root.glob("var/holds/.reach-flow-*"))

    project.flow({"steps": [{"id": "a", "for_each": [1], "run": GATE}]})
    cluster.start(1)
    project.crash(project.lines, "--cluster", cluster.address)
    abandoned = probes()
    process = project.start("--cluster", cluster.address)
    wait_for(lambda: len(project.lines()) == 2, 90)
    live = probes()
    assert len(abandoned) == len(live) == 1 and live != abandoned
    project.cli("gc", "--keep", "1")
    assert probes() == live
    process.kill()
    process.wait()
    project.cli("gc", "--keep", "1")
    assert not probes()
