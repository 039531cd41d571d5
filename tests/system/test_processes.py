import asyncio
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import is_alive, wait_for
from scenarios import play

from reach_flow.core.errors import StepError, Stopped
from reach_flow.system.processes import Processes

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


class Shell:
    def __init__(self, folder):
        self.folder = folder
        self.processes = Processes()
        self.lines = []

    def run(self, script, **options):
        argv = ["bash", "-c", script] if isinstance(script, str) else script
        defaults = {"cwd": self.folder, "env": {"PATH": os.environ["PATH"]}, "max_output": 10**8}
        listeners = {"on_stdout": self.lines.append, "on_stderr": lambda _: None}
        return self.processes.run(argv, **defaults | listeners | options)

    async def start(self, script):
        """Return once the script has printed a line."""
        task = asyncio.create_task(self.run(script))
        while not self.lines:
            assert not task.done()
            await asyncio.sleep(0.01)
        return task

    def play(self, scenario):
        return play(scenario, self.processes)

    def once(self, script, **options):
        return self.play(self.run(script, **options))


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


def host_program(body, setup=""):
    """The command line of a program that embeds `Processes`, with `run(script)` at hand."""
    source = f"""
import asyncio, os, pathlib, resource, signal
from reach_flow.system.processes import Processes
{setup}
async def main():
    processes = Processes()
    def run(script):
        return processes.run(["bash", "-c", script], cwd=pathlib.Path(), env=os.environ,
                             max_output=10**6, on_stdout=len, on_stderr=len)
    {body}
    await processes.close()
asyncio.run(main())
"""
    return [sys.executable, "-c", source]


def host_output(body, setup=""):
    return subprocess.check_output(host_program(body, setup), text=True, timeout=60).strip()


def test_a_program_gets_its_folder_environment_and_stdin(shell):
    env = {"PATH": os.environ["PATH"], "WHO": "你"}
    done = shell.once("pwd -P; echo $WHO; cat; echo oops >&2; exit 3", env=env, stdin=b"in")
    assert done.stdout.decode() == f"{shell.folder.resolve()}\n你\nin"
    assert (done.stderr, done.exit_code) == (b"oops\n", 3)


def test_a_signal_gives_a_negative_exit_code(shell):
    assert shell.once("kill -TERM $$").exit_code == -signal.SIGTERM


def test_callbacks_get_whole_lines_and_then_the_rest(shell):
    shell.once("printf a; sleep 0.05; printf 'b\\nc'; sleep 0.05; printf d")
    assert shell.lines == [b"ab\n", b"cd"]


def test_attachments_arrive_in_order_at_any_size(shell):
    done = shell.once("cat <&5; wc -c <&4; cat <&3", attachments=[b"first", b"x" * 3_000_000, b"third "])
    assert done.stdout.split() == [b"third", b"3000000", b"first"]


def test_a_program_is_looked_up_on_its_own_path(shell):
    (shell.folder / "bin").mkdir()
    (shell.folder / "bin/tool").write_text("#!/bin/sh\necho found")
    (shell.folder / "bin/tool").chmod(0o755)
    assert shell.once(["tool"], env={"PATH": "bin"}).stdout == b"found\n"


@pytest.mark.parametrize(
    ("argv", "reason"),
    [
        (["no-such-program"], "No such file.*no-such-program"),
        (["/dev/null"], "Permission denied"),
        (["echo", "a\0b"], "null byte|Invalid argument"),
        (["echo", "x" * 3_000_000], "too long"),
    ],
)
def test_a_program_that_cannot_start_is_an_os_error(shell, argv, reason):
    with pytest.raises(OSError, match=reason):
        shell.once(argv)


def test_a_missing_folder_is_named(shell):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        shell.once("true", cwd=shell.folder / "nowhere")


@pytest.mark.parametrize("script", ["yes", "yes >&2", "printf %1001s"])
def test_output_past_the_limit_fails(shell, script):
    with pytest.raises(StepError, match="larger than the limit"):
        shell.once(script, max_output=1000)


def test_a_fault_in_a_callback_reaches_the_caller(shell):
    with pytest.raises(ZeroDivisionError):
        shell.once("echo a; sleep 60", on_stdout=lambda _: 1 / 0)


@pytest.mark.parametrize("prefix", ["", pytest.param("set -m;", marks=linux_only)])
def test_cancelling_kills_all_that_the_program_started(shell, prefix):
    async def scenario():
        task = await shell.start(f"{prefix} sleep 60 & echo $!; wait")
        task.cancel()
        await asyncio.wait([task])
        wait_for(lambda: not is_alive(int(shell.lines[0])), 5)

    shell.play(scenario())


def test_an_interrupted_script_tidies_up_and_has_not_finished(shell):
    async def scenario():
        task = await shell.start("trap 'touch tidied; exit 0' TERM; echo up; while :; do sleep 0.02; done")
        shell.processes.interrupt(signal.SIGTERM)
        await task

    with pytest.raises(Stopped):
        shell.play(scenario())
    assert (shell.folder / "tidied").exists()


def test_a_background_process_can_print_until_the_run_ends(shell):
    async def scenario():
        server = "until [ -e go ]; do sleep 0.02; done; seq 200000 && touch printed; exec sleep 60"
        pid = int((await shell.run(f"({server}) & echo $!")).stdout)
        await shell.run("touch go; until [ -e printed ]; do sleep 0.02; done")
        assert is_alive(pid)
        return pid

    pid = shell.play(scenario())
    wait_for(lambda: not is_alive(pid), 5)


def test_a_background_process_that_never_falls_quiet_does_not_hold_the_step(shell):
    assert shell.once("while :; do echo tick >&2; sleep 0.02; done & echo done").stdout == b"done\n"


def test_output_written_by_a_helper_just_after_the_end_is_kept(shell):
    assert shell.once("exec > >(tee copy); echo kept").stdout == b"kept\n"


def test_a_child_leads_its_own_session_and_holds_no_other_descriptors():
    probe = (
        "import os; print(os.getsid(0) == os.getpid(), "
        "[n for n in range(3, 200) if os.path.exists(f'/dev/fd/{n}')])"
    )
    body = f"""print((await run({f'exec {sys.executable} -c "{probe}"'!r})).stdout.decode())"""
    assert host_output(body, setup="os.dup2(1, 77)") == "True []"


@pytest.mark.parametrize("name", ["SIGHUP", "SIGQUIT", "SIGPIPE", "SIGUSR1", "SIGINT"])
def test_a_signal_that_the_host_ignores_or_blocks_is_normal_in_a_child(name):
    setup = f"signal.signal(signal.{name}, signal.SIG_IGN); signal.pthread_sigmask(0, [signal.{name}])"
    body = f"""print((await run("ulimit -c 0; exec sh -c 'kill -{name[3:]} $$'")).exit_code)"""
    assert int(host_output(body, setup)) == -getattr(signal, name)


def test_it_works_on_a_loop_in_another_thread(shell):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(shell.once, "echo hi").result().stdout == b"hi\n"


def test_running_programs_takes_no_threads_and_leaves_no_descriptors(shell):
    async def scenario():
        threads = threading.active_count()
        await shell.start("sleep 60 & echo up")
        assert threading.active_count() <= threads
        await asyncio.gather(*(shell.run("cat", stdin=b"x", attachments=[b"y"]) for _ in range(20)))
        await asyncio.sleep(0.3)

    before = len(os.listdir("/dev/fd"))
    shell.play(scenario())
    assert len(os.listdir("/dev/fd")) <= before


MANY = "results = await asyncio.gather(*(run('true') for _ in range(150)), return_exceptions=True)"


def test_a_low_soft_limit_on_open_files_is_raised():
    setup = "resource.setrlimit(resource.RLIMIT_NOFILE, (128, 1024))"
    assert host_output(MANY + "; print({done.exit_code for done in results})", setup) == "{0}"


def test_a_low_hard_limit_on_open_files_is_named():
    setup = "resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))"
    assert "limit of 128 open files" in host_output(MANY + "; print(results[-1])", setup)


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_children_die_with_a_run_that_is_killed_while_it_starts_them(tmp_path, kill):
    pids = tmp_path / "pids"
    body = "await asyncio.gather(*(run('echo $$ >> pids; exec sleep 60') for _ in range(40)))"
    host = subprocess.Popen(host_program(body), cwd=tmp_path, start_new_session=True)
    wait_for(pids.exists)
    kill(host.pid, signal.SIGKILL)
    host.wait()
    wait_for(lambda: not any(map(is_alive, pids.read_text().split())), 10)


def test_children_die_even_if_a_fork_of_the_run_lives_on(tmp_path):
    body = """print(int((await run('sleep 60 >&- 2>&- & echo $!')).stdout), flush=True)
    os.read(0, 1) if os.fork() == 0 else None
    os.kill(os.getpid(), 9)"""
    with subprocess.Popen(host_program(body), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        pid = int(host.stdout.readline())
        wait_for(lambda: not is_alive(pid), 10)


def test_losing_the_supervisor_fails_what_ran_and_nothing_later(shell):
    async def scenario():
        task = await shell.start("sleep 0.1; echo $PPID $$; exec sleep 60")
        supervisor, child = map(int, shell.lines[0].split())
        os.kill(supervisor, signal.SIGKILL)
        assert (await task).exit_code == -signal.SIGKILL
        wait_for(lambda: not is_alive(child), 5)
        assert (await shell.run("echo again")).stdout == b"again\n"

    shell.play(scenario())
