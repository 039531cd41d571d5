import signal

import pytest
from harness import is_alive, wait_for


def test_printing_goes_to_the_log_and_the_value_to_stdout(project):
    project.write("job.py", "def f(code):\n    print('noise')\n    return code")
    project.flow("steps: [{id: a, python: 'job.py:f', with: {code: '007'}}]")
    assert project.cli("run", "w.yaml", "-s", "abc").stdout == "007\n"
    assert "noise" in project.cli("logs", "abc").stdout


@pytest.mark.parametrize(
    ("function", "words"),
    [("job.py", "job.py:main"), ("job.py:f()", "does not name a function"), ("gone.py:f", "does not exist")],
)
def test_a_bad_reference_is_found_before_anything_runs(project, function, words):
    project.write("job.py", "")
    project.flow({"steps": [{"id": "a", "python": function}]})
    project.cli("run", "w.yaml", code=2)
    assert words in project.stderr


def test_an_earlier_step_may_write_the_file(project):
    project.flow("""
        steps:
          - {id: a, write: {path: job.py, data: "def f(): return 4"}}
          - {id: b, python: "job.py:f"}
    """)
    assert project.run()["output"] == 4


@pytest.mark.parametrize("function", ["job.py:f", "job:f"])
@pytest.mark.parametrize(("name", "old"), [("job.py", "+ 1"), ("helper.py", "= 1"), ("n.txt", "1")])
def test_it_runs_again_when_its_code_or_a_named_file_changes(project, function, name, old):
    project.write("job.py", "import helper\ndef f(paths): return helper.X + int(open(paths[0]).read()) + 1")
    project.write("helper.py", "X = 1")
    project.write("n.txt", "1")
    project.flow({"steps": [{"id": "a", "python": function, "with": {"paths": ["n.txt"]}}]})
    assert project.run()["output"] == 3
    assert project.run()["counts"]["ran"] == 0
    project.edit(name, old, old.replace("1", "2"))
    assert project.run()["output"] == 4
    assert name in project.stderr


def test_a_retry_follows_a_segfault(project):
    project.write(
        "job.py",
        """
        import ctypes, os
        def f():
            if not os.path.exists("tried"):
                open("tried", "w").close()
                ctypes.string_at(0)
            return "second"
        """,
    )
    project.flow("steps: [{id: a, python: 'job.py:f', retry: {max_attempts: 2, delay: 0}}]")
    assert project.run()["output"] == "second"


@pytest.mark.parametrize(("number", "code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143)])
def test_a_worker_ends_with_its_run(project, number, code):
    project.write("job.py", "import os, time\ndef f(): os.system('echo $PPID > log'); time.sleep(60)")
    project.flow("steps: [{id: a, python: 'job.py:f'}]")
    process = project.start()
    wait_for(project.lines)
    process.send_signal(number)
    assert process.wait(30) == code
    wait_for(lambda: not is_alive(project.lines()[0]), 10)
