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


@pytest.mark.parametrize(("function", "lazy"), [("job.py:f", ""), ("job:f", "lazy ")])
@pytest.mark.parametrize(("name", "old"), [("job.py", "+ 1"), ("helper.py", "= 1"), ("n.txt", "1")])
def test_it_runs_again_when_its_code_or_a_named_file_changes(project, function, lazy, name, old):
    project.write(
        "job.py", f"{lazy}import helper\ndef f(paths): return helper.X + int(open(paths[0]).read()) + 1"
    )
    project.write("helper.py", "X = 1")
    project.write("n.txt", "1")
    project.flow({"steps": [{"id": "a", "python": function, "with": {"paths": ["n.txt"]}}]})
    assert project.run()["output"] == 3
    assert project.run()["counts"]["ran"] == 0
    project.edit(name, old, old.replace("1", "2"))
    assert project.run()["output"] == 4
    assert name in project.stderr


def test_a_hint_may_name_what_only_type_checkers_import(project):
    project.write("job.py", "def f(rows: DataFrame) -> ''.join(['x']): return [frozendict(n=rows)]")
    project.flow({"steps": [{"id": "a", "python": "job.py:f", "with": {"row": 1}}]})
    project.run(code=1)
    assert "write `rows` for `row` in `with`; its parameters are (rows: DataFrame)" in project.stderr
    project.edit("w.yaml", '"row"', '"rows"')
    assert project.run()["output"] == [{"n": 1}]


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


def over_items(project, **settings):
    step = {"id": "a", "python": "jobs/job.py:f", "for_each": [1, 2, 3], "with": {"n": "{{ item }}"}}
    project.flow({"steps": [step | settings]})


@pytest.mark.parametrize("max_concurrent", [1, 3])
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_file_that_a_module_leaves_open_is_flushed_at_the_end(project, kind, max_concurrent):
    project.write("jobs/job.py", f"LOG = open('log', 'a')\n{kind} f(n): LOG.write(f'{{n}}\\n')")
    over_items(project, max_concurrent=max_concurrent)
    project.run()
    assert sorted(project.lines()) == ["1", "2", "3"]


@pytest.mark.parametrize("max_concurrent", [1, 3])
def test_a_change_of_folder_on_import_holds_for_every_call_of_that_module_only(project, max_concurrent):
    where = "import os\ndef f(n=0): return os.path.basename(os.getcwd())\n"
    project.write("jobs/job.py", where + "os.chdir(os.path.dirname(__file__))")
    project.write("jobs/other.py", where)
    loop = {"for_each": [1, 2, 3], "with": {"n": "{{ item }}"}, "max_concurrent": max_concurrent}
    steps = [{"id": "a", "python": "jobs/job.py:f", **loop}, {"id": "b", "python": "jobs/other.py:f"}]
    project.flow({"steps": steps, "outputs": {"all": "{{ steps.a.output + [steps.b.output] }}"}})
    assert project.run()["output"]["all"] == ["jobs", "jobs", "jobs", project.root.name]


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_calls_side_by_side_each_change_only_their_own_folder(project, kind):
    pause = "await asyncio.sleep(0.01)" if kind == "async def" else "time.sleep(0.01)"
    project.write(
        "jobs/job.py",
        f"""
        import asyncio, contextlib, glob, os, time
        ROOT = os.getcwd()
        {kind} f(n):
            os.makedirs(f"in{{n}}", exist_ok=True)
            while len(glob.glob(ROOT + "/in?")) < 3:
                {pause}
            try:
                with contextlib.chdir(f"in{{n}}"):
                    {pause}
                    return os.path.relpath(os.getcwd(), ROOT)
            except Exception:
                open(ROOT + "/log", "w").write("failed")
        """,
    )
    over_items(project, max_concurrent=3)
    assert project.run()["output"] == ["in1", "in2", "in3"]
    assert project.lines() == []
    assert "it runs again, alone" in project.cli("logs", "abc").stdout


def test_a_process_pool_can_be_started_in_another_folder(project):
    project.write(
        "jobs/job.py",
        """
        import multiprocessing, os
        def f(n):
            with multiprocessing.get_context("spawn").Pool(1, os.chdir, ["/"]) as pool:
                return pool.apply(os.getcwd)
        """,
    )
    over_items(project, for_each=[1])
    assert project.run()["output"] == ["/"]


def test_a_call_starts_in_the_root_while_another_has_left_it(project):
    project.write(
        "job.py",
        """
        import os, time
        ROOT = os.path.dirname(__file__)
        def away():
            os.chdir("/")
            open(f"{ROOT}/moved", "w").close()
            while not os.path.exists(f"{ROOT}/seen"):
                time.sleep(0.01)
        def here():
            open(f"{ROOT}/seen", "w").close()
            return os.getcwd()
        """,
    )
    project.flow("""
        steps:
          - {id: a, python: "job.py:away"}
          - {id: b, needs: [], run: "until [ -e moved ]; do sleep 0.01; done"}
          - {id: c, needs: [b], python: "job.py:here"}
    """)
    assert project.run()["output"] == str(project.root)
