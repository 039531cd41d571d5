import asyncio
import os
import py_compile
import signal

import pytest
from harness import is_alive, wait_for
from python_caller import Caller

from reach_flow.core.errors import StepError, Stopped


@pytest.fixture
def caller(tmp_path):
    return Caller(tmp_path.resolve())


def test_a_function_gets_its_arguments_folder_and_environment(caller):
    source = "def f(a): return a, os.getcwd(), os.environ['WHO'], sys.stdin.read()"
    assert caller.once(source, a={"b": [1.5, None]}) == [{"b": [1.5, None]}, str(caller.root), "你", ""]


@pytest.mark.parametrize(("variable", "is_optimised"), [("OTHER", False), ("PYTHONOPTIMIZE", True)])
def test_a_worker_started_early_has_the_steps_environment(caller, monkeypatch, variable, is_optimised):
    monkeypatch.setenv("DROPPED", "1")
    caller.environment = {**os.environ, variable: "1"}
    del caller.environment["DROPPED"]
    caller.write("def f(name): return os.getenv(name), os.getenv('DROPPED'), os.getcwd(), not __debug__")

    async def scenario():
        caller.pool.warm_up()
        return await caller.call(name=variable)

    assert caller.play(scenario()) == ["1", None, str(caller.root), is_optimised]


def test_serial_calls_share_the_main_thread_and_each_starts_in_the_root(caller):
    caller.write("""
        def f():
            folder = os.getcwd()
            os.chdir("/")
            return os.getpid(), threading.current_thread() is threading.main_thread(), folder
    """)

    async def scenario():
        return await caller.call(), await caller.call()

    first, second = caller.play(scenario())
    assert first == second == [first[0], True, str(caller.root)]


@pytest.mark.parametrize(
    "source",
    [
        "all_here = threading.Barrier(50)\ndef f(n): print(n, end=''); all_here.wait(); print('!'); return n",
        "all_here = asyncio.Barrier(50)\n"
        "async def f(n): print(n, end=''); await all_here.wait(); print('!'); return n",
    ],
)
def test_concurrent_calls_overlap_and_keep_their_own_logs(caller, source):
    caller.write(source)
    assert caller.play(caller.many(50)) == list(range(50))
    assert caller.logs == {n: [("stdout", f"{n}!")] for n in range(50)}


def test_a_quick_call_does_not_wait_for_slow_ones_sent_with_it(caller):
    caller.write("def f(n): n % 2 or time.sleep(60); return n")

    async def scenario():
        tasks = [asyncio.create_task(caller.call(n=n)) for n in range(9)]
        return await asyncio.gather(*tasks[1::2])

    assert caller.play(scenario()) == [1, 3, 5, 7]


def test_a_function_that_computes_is_spread_over_the_cores(caller):
    caller.write("""
        def f(n):
            end = time.thread_time() + 0.02
            while time.thread_time() < end: pass
            return os.getpid()
    """)

    async def scenario():
        await caller.call(n=0)
        return await caller.many(2)

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    assert len(set(caller.play(scenario()))) == min(2, cores)


def test_calls_cannot_change_each_others_arguments(caller):
    caller.write("def f(n, a, b): a.append(n); return a, b")
    shared = []
    assert caller.play(caller.many(5, a=shared, b=shared)) == [[[n], []] for n in range(5)]


def test_all_that_is_printed_reaches_the_log_in_order(caller, capfd):
    caller.once("""
        def f():
            print("python 你")
            subprocess.run(["echo", "child"], stdout=sys.stdout)
            ctypes.CDLL(None).puts(b"c")
            sys.stdout.buffer.write(b"bytes \\xff\\n")
            print("unfinished", end="")
            os.write(2, b"raw")
    """)
    lines = caller.logs[None]
    printed = ["python 你", "child", "c", "bytes \ufffd", "unfinished"]
    assert lines == [*(("stdout", line) for line in printed), ("stderr", "raw")]
    assert capfd.readouterr() == ("", "")


def test_large_values_and_much_printing_do_not_block(caller):
    text = "x" * 3_000_000
    assert caller.once("def f(text): print('line\\n' * 50_000, end=''); return text", text=text) == text
    assert len(caller.logs[None]) == 50_000


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_an_exception_shows_only_the_users_frames(caller, kind):
    error = caller.failure(f"def g(): raise KeyError('k')\n{kind} f(): g()")
    assert error.message == "job.py:f raised KeyError: 'k'"
    files = [line.split('"')[1] for line in error.detail.splitlines() if line.startswith("  File")]
    assert files == [str(caller.root / "job.py")] * 2
    assert not error.permanent


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def f(): sys.exit(0)", "called sys.exit(0)"),
        ("async def f(): sys.exit('no')", "called sys.exit('no')"),
        ("def f(): os._exit(7)", "exit code 7"),
        ("def f(): ctypes.string_at(0)", "SIGSEGV"),
        ("def f(): os.kill(os.getpid(), 15); time.sleep(60)", "SIGTERM"),
        ("def f(): raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("def f(): len(1)", "raised TypeError"),
        ("def f(:", "SyntaxError"),
        ("import no_such_module", "install it"),
        ("def ff(): pass", "did you mean `ff`"),
        ("f = 3", "not a function"),
        ("def f(rows): pass", "missing a required argument: 'rows'"),
    ],
)
def test_a_failure_is_explained_and_spares_the_next_call(caller, source, words):
    caller.write(source)
    caller.write("def f(): return 1", "good.py")

    async def scenario():
        with pytest.raises(StepError) as caught:
            await caller.call()
        assert words in caught.value.report()
        return await caller.call("good.py:f")

    assert caller.play(scenario()) == 1


def test_a_misspelt_argument_gets_the_nearest_name(caller):
    error = caller.failure("def f(rows=()): pass", row=1)
    assert "write `rows` for `row`" in error.fix
    assert error.permanent


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("{'a': [1, float('nan')]}", "NaN at ['a'][1]"),
        ("-1e999", "infinite"),
        ("[b'x']", "bytes at [0]"),
        ("{1}", "sorted("),
        ("__import__('datetime').date.today()", "isoformat"),
        ("object()", "type object"),
        ("{(1, 2): 3}", "key of type tuple"),
        ("{1: 1, '1': 2}", "two keys"),
        ("'\\udc80'", "not valid Unicode"),
        ("10 ** 5000", "digits"),
        ("(loop := []).append(loop) or loop", "holds itself"),
    ],
)
def test_what_json_cannot_hold_is_refused(caller, value, words):
    assert words in caller.failure(f"def f(): return {value}").report()


def test_subclasses_tuples_and_number_keys_become_plain(caller):
    output = caller.once("""
        import collections, enum, http
        class Colour(str, enum.Enum): RED = "red"
        def f(): return collections.Counter([7, 7]), (Colour.RED, http.HTTPStatus.OK), {None: True}, 2**70
    """)
    assert repr(output) == repr([{"7": 2}, ["red", 200], {"null": True}, 2**70])


@pytest.mark.parametrize("size", [999, 10**6])
def test_output_past_the_limit_fails(caller, size):
    assert "larger than the limit" in caller.failure(f"def f(): return 'x' * {size}", max_output=1000).message


def test_output_at_the_limit_passes(caller):
    assert len(caller.once("def f(): return [0] * 499", max_output=999)) == 499


def test_a_lone_crash_is_not_run_again(caller):
    caller.failure("def f(): print('once'); os._exit(1)")
    assert caller.logs[None] == [("stdout", "once")]


def test_a_crash_fails_only_its_own_call(caller):
    caller.write("""
        def f(n):
            if n == 2:
                open("crashed", "w").close()
                os.kill(os.getpid(), 9)
            while not os.path.exists("crashed"): time.sleep(0.01)
            time.sleep(0.05)
            return n
    """)
    results = caller.play(caller.many(4))
    assert "SIGKILL" in results.pop(2).message
    assert results == [0, 1, 3]


def test_isolated_calls_have_workers_to_themselves_which_are_reused(caller):
    caller.write("def f(n): return os.getpid()")

    async def scenario():
        return set(await caller.many(3, isolated=True)), set(await caller.many(3, isolated=True))

    first, second = caller.play(scenario())
    assert len(first) == 3
    assert first == second


@pytest.mark.parametrize("isolated", [True, False])
def test_cancelling_kills_what_the_call_started_and_fails_no_other(caller, isolated):
    caller.write("""
        def f(n): print(subprocess.Popen(["sleep", "60"]).pid); time.sleep(60)
        def other(n):
            print("started")
            while not os.path.exists("go"): time.sleep(0.01)
            return n
    """)

    async def scenario():
        other = await caller.start("job.py:other", n=1)
        task = await caller.start(n=0, isolated=isolated)
        task.cancel()
        await asyncio.wait([task])
        wait_for(lambda: not is_alive(int(caller.logs[0][0][1])), 5)
        (caller.root / "go").touch()
        return await other

    assert caller.play(scenario()) == 1
    assert caller.logs[1].count(("stdout", "started")) == (1 if isolated else 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("kind", "nap"), [("def", "time.sleep"), ("async def", "await asyncio.sleep")])
def test_interrupted_calls_tidy_up_and_have_not_finished(caller, number, kind, nap):
    caller.write(f"""
        {kind} f(n):
            try:
                print("up")
                while True: {nap}(0.01)
            except BaseException:
                open(f"tidied{{n}}", "w").close()
    """)

    async def scenario():
        tasks = [await caller.start(n=n) for n in range(2)]
        caller.pool.interrupt(number)
        return await asyncio.gather(*tasks, return_exceptions=True)

    assert [type(result) for result in caller.play(scenario())] == [Stopped, Stopped]
    assert len(list(caller.root.glob("tidied*"))) == 2


def test_a_stale_pyc_is_never_used(caller):
    caller.write("X = 1", "helper.py")
    py_compile.compile(
        caller.root / "helper.py", invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH
    )
    caller.write("X = 2", "helper.py")
    assert caller.once("import helper\ndef f(): return helper.X") == 2


def test_code_rewritten_during_the_run_is_loaded_anew(caller):
    caller.write("import helper\ndef f(): return helper.X")

    async def scenario():
        for version in range(2):
            caller.write(f"X = {version}", "helper.py")
            assert await caller.call() == version

    caller.play(scenario())


def test_each_folder_imports_its_own_modules_and_the_roots(caller):
    caller.write("X = 'root'", "common.py")
    for folder in "ab":
        caller.write(f"X = {folder!r}", f"{folder}/helper.py")
        caller.write("import common, helper\ndef f(): return common.X, helper.X", f"{folder}/job.py")

    async def scenario():
        return [await caller.call(f"{folder}/job.py:f") for folder in "ab"]

    assert caller.play(scenario()) == [["root", "a"], ["root", "b"]]


@pytest.mark.parametrize("reference", ["pkg/job.py:f", "pkg.job:f"])
def test_relative_imports_work_in_a_package(caller, reference):
    caller.write("X = 5", "pkg/__init__.py")
    caller.write("from . import X\ndef f(): return X", "pkg/job.py")
    assert caller.play(caller.call(reference)) == 5


@pytest.mark.parametrize("name", ["time.py", "my-job.v2.py"])
def test_any_file_name_will_do(caller, name):
    caller.write("def f(): return time.time() > 0", name)
    assert caller.play(caller.call(f"{name}:f")) is True


def test_a_missing_module_is_named(caller):
    assert caller.failure("", "no.such:f").message == "there is no module `no.such`"


def test_multiprocessing_works_inside_a_function(caller):
    source = """
        import multiprocessing
        def double(x): return 2 * x
        def f():
            with multiprocessing.Pool(2) as pool: return pool.map(double, [1, 2])
    """
    assert caller.once(source) == [2, 4]


def test_a_worker_exits_tidily_and_leaves_no_descriptors(caller):
    before = len(os.listdir("/dev/fd"))
    pid = caller.once("""
        import atexit
        kept = open("kept", "w")
        atexit.register(kept.close)
        def f(): kept.write("flushed"); return os.getpid()
    """)
    assert (caller.root / "kept").read_text() == "flushed"
    assert not is_alive(pid)
    assert len(os.listdir("/dev/fd")) <= before
