"""After any edits, undos, file changes and crashes, a session's results are those of one clean run.

PROMISE_CASES sets how many random histories each test tries, and PROMISE_SEED which ones.
"""

import asyncio
import json
import os
import random
import re
import shutil
import signal
import sqlite3
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path

import aiohttp  # noqa: F401  (imported once here, not in every forked run)
import msgspec
import pytest
from harness import wait_for
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from mock_server import Server, chat
from random_jobs import CHANGING_KINDS, EFFECTS_LOG, Job

from reach_flow import api
from reach_flow.control import running  # noqa: F401  (likewise)
from reach_flow.core import addresses, events, fault_points
from reach_flow.engine import checkpointing, committing, driver, effects, reuse  # noqa: F401

CASES = int(os.environ.get("PROMISE_CASES", "25"))
SEED = int(os.environ.get("PROMISE_SEED", "0"))
TALLY = Counter()


@pytest.fixture(scope="module")
def model():
    server = Server()
    server.reply = lambda request: server.requests.clear() or chat(request.prompt.upper())
    yield server
    server.close()
    print(f"\n{dict(TALLY)}")


class Folder:
    """A project whose runs are forks of this process, so that thousands of them fit in minutes."""

    def __init__(self, root, model):
        self.root, self.is_interrupted = root, False
        for name in ("data", "out", "hidden"):
            (root / name).mkdir(parents=True)
        (root / EFFECTS_LOG).touch()
        entry = {"model": "openai/m", "api_base": model.url}
        (root / "reach-flow.yaml").write_text(
            json.dumps({"defaults": {"model": "m"}, "models": {"m": entry}})
        )

    def lay_out(self, job):
        files = job.files()
        gone = [path for path in (self.root / "data").iterdir() if f"data/{path.name}" not in files]
        # A file that is first missed by an interrupted session counts as removed by that session.
        if gone and self.is_interrupted:
            self.finish()
        for path in gone:
            path.unlink()
        for name, text in files.items():
            (self.root / name).write_text(text)
        if gone:
            self.finish()

    def request(self, **flags):
        return api.RunRequest(workflow=self.root / "w.yaml", session="abc", flags=api.Flags(**flags))

    def run(self, prepare=None, kill_after=None, **flags):
        """The result with the addresses that `ran`, or None if it was killed. The fork calls `prepare`."""
        ours, theirs = os.pipe()
        if not (pid := os.fork()):
            self._be_the_run(theirs, prepare, flags)
        os.close(theirs)
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(pid, signal.SIGKILL)
        with open(ours, "rb") as pipe:
            report = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        self.is_interrupted = not report and status == -signal.SIGKILL
        if self.is_interrupted:
            TALLY["killed at a point" if kill_after is None else "killed at a random moment"] += 1
            wait_for(self._is_deserted)
            return None
        result = json.loads(report)
        assert "crash" not in result, result["crash"]
        return result

    def _be_the_run(self, pipe, prepare, flags):
        try:
            os.environ["PROMISE_ROOT"] = str(self.root)
            if prepare:
                prepare()
            heard = []
            result = asyncio.run(api.run_session(self.request(**flags), heard.append, api.Stopper()))
            ran = [
                each.address
                for each in heard
                if isinstance(each, events.Failed) or getattr(each, "how", "") == "ran"
            ]
            report = msgspec.to_builtins(result) | {"ran": ran}
        except BaseException:
            report = {"crash": traceback.format_exc()}
        finally:
            os.write(pipe, json.dumps(report).encode())
            os._exit(0)

    def _is_deserted(self):
        """A new process takes longer to start than the old one's children take to die; a fork does not."""
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"PROMISE_ROOT={self.root}\0".encode() in (process / "environ").read_bytes():
                    return False
        return True

    def finish(self, **flags):
        """Run to the end, as a person would who looks up whether each unknown effect happened."""
        for _ in range(60):
            foreseen = asyncio.run(api.plan_session(self.request(**flags)))
            result = self.run(**flags)
            if result["status"] != "waiting":
                assert result["status"] == "succeeded", result["error"]
                assert_foretold(foreseen, result["ran"])
                return result
            with api.read_session(api.Place(self.root), "abc") as reader:
                for waiting in result["waiting"]:
                    has_happened = self._marker(waiting["step"]) in self.effects()
                    decision = api.Decision("", "done" if has_happened else "retry")
                    api.resolve(reader, waiting["step"], decision, "done")
                    TALLY["resolved"] += 1
        raise AssertionError("the session never ends")

    def _marker(self, address):
        """What the effect at this address writes to the log: its tag, then its items and rounds."""
        places = re.findall(r"\[(\w)\]|#(\d)", address)
        number = re.findall(r"s(\d+)x*", address)[-1]
        return f"t{number}" + "".join(item or str(int(round) - 1) for item, round in places)

    def unfinished_steps(self):
        """Their ids, since a crash is often followed by a change to the very step."""
        path = f"file:{self.root}/var/reach-flow.db?mode=ro"
        # A run that is killed early leaves no database.
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path, uri=True)) as database:
            rows = database.execute("SELECT pattern FROM checkpoints WHERE status IN ('running', 'failed')")
            return {pattern.rpartition(".")[2] for (pattern,) in rows}
        return set()

    def effects(self):
        return (self.root / EFFECTS_LOG).read_text().split()

    def declared_files(self):
        return {path.name: path.read_text() for path in (self.root / "out").glob("t*")}


def assert_foretold(plan, ran):
    expected = {address: step["action"] for step in plan["steps"] for address in step["addresses"]}
    surprises = [each for each in ran if expected.keys().isdisjoint([*addresses.outer_addresses(each), each])]
    assert surprises == [], f"ran, but the plan was {plan['steps']}"
    assert [each for each, action in expected.items() if action == "runs" and each not in ran] == [], plan[
        "steps"
    ]


def mishap_in_a_change(chance, job, folder):
    """A step changes a file, and then fails or is killed. Kills at any point seldom land just there."""
    if chance.random() < 0.3:
        return f"changes failed: {folder.run(partial(os.environ.update, PROMISE_FAILS='yes'))['status']}"
    changers, met, number = job.file_changers(), count(1), chance.choice([1, 1, 2, 3])

    def fault_point(name, address):
        is_change = name == "before_checkpoint" and addresses.plain(address).split(".")[-1] in changers
        if is_change and next(met) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    result = folder.run(partial(setattr, committing, "fault_point", fault_point))
    return "ran" if result else f"killed in change {number}"


def live_through(number, model, kills_at_random=False, kinds=None):
    chance = random.Random(number)
    job, history = Job(chance, kinds), []
    scratch = Path(tempfile.mkdtemp())
    folder = Folder(scratch / "lived", model)
    try:
        for _ in range(chance.randint(2, 5)):
            folder.lay_out(job)
            if job.file_changers() and chance.random() < 0.4:
                history.append(mishap_in_a_change(chance, job, folder))
                history.append(job.change(folder.unfinished_steps()))
                folder.lay_out(job)
            for _ in range(chance.choice([1, 2, 3] if kills_at_random else [0, 0, 1, 2])):
                when = (
                    {"kill_after": chance.uniform(0.005, 0.07)}
                    if kills_at_random
                    else {"prepare": partial(fault_points.die_at_number, chance.randint(1, 40))}
                )
                history.append(f"killed {when}" if folder.run(**when) is None else "ran")
            if chance.random() < 0.75:
                history.append("finished")
                folder.finish()
                if rerun := job.steps_to_rerun():
                    history.append(f"reran {rerun}")
                    folder.finish(rerun=rerun)
                # A later change may put a wrong result right again.
                assert_as_clean(folder, job, model)
            history += [job.change(folder.unfinished_steps()) for _ in range(chance.randint(1, 2))]
            if (made := sorted((folder.root / "out").glob("t*"))) and chance.random() < 0.2:
                history.append(f"deleted {(gone := chance.choice(made)).name}")
                gone.unlink()
        folder.lay_out(job)
        folder.finish()
        assert_as_clean(folder, job, model)
        TALLY["cases"] += 1
    except AssertionError as error:
        error.add_note(f"case {number}, in {scratch}: {'; '.join(history)}")
        raise
    shutil.rmtree(scratch)


def assert_as_clean(folder, job, model):
    # A file that is only an argument does not count until the run after an interrupted session is finished.
    result = folder.finish()
    shutil.rmtree(folder.root.with_name("clean"), ignore_errors=True)
    clean = Folder(folder.root.with_name("clean"), model)
    clean.lay_out(job)
    assert result["output"] == clean.run()["output"]
    files = folder.declared_files()
    assert {name: files.get(name) for name in clean.declared_files()} == clean.declared_files()
    assert len(folder.effects()) == len(set(folder.effects())), "an effect happened twice"
    assert set(clean.effects()) <= set(folder.effects()), "an effect never happened"
    steps = [step for block, _ in job.blocks() for step in block]
    always = {step["id"] for step in steps if step["kind"] == "always"}
    # A step that runs in each run needs the files before it as they were made, not as later steps left them.
    if not (always and any(step["kind"] in CHANGING_KINDS for step in steps)):
        assert {addresses.plain(each).split(".")[-1] for each in folder.run()["ran"]} <= always


def cases(test):
    chosen = settings(max_examples=CASES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    return seed(SEED)(chosen(given(number=st.integers(0, 2**40))(test)))


@cases
def test_any_history_ends_as_a_clean_run_would(model, number):
    live_through(number, model)


@cases
def test_so_does_one_with_kills_at_random_moments(model, number):
    live_through(number, model, kills_at_random=True)


def without_rule_one(decide):
    def deciding(checkpoint, touched, now, world):
        return decide(
            checkpoint, touched, msgspec.structs.replace(now, fingerprint=checkpoint.fingerprint), world
        )

    return deciding


def without_rule_three(decide):
    def deciding(checkpoint, touched, now, world):
        return decide(checkpoint, touched, msgspec.structs.replace(now, follows_writers=False), world)

    return deciding


# Each with the kinds of step that show it soonest.
BREAKAGES = {
    "settings": (checkpointing, "decide", without_rule_one, "calc"),
    "data files": (reuse, "_check_data", lambda _: lambda *_: reuse.REUSE, "read"),
    "earlier writers": (checkpointing, "decide", without_rule_three, "hide peek"),
    "made files": (reuse, "_check_made", lambda _: lambda *_: reuse.REUSE, "create"),
    "spent effects": (effects.Effects, "spent", lambda _: lambda *_: None, "effect"),
    "unknown effects": (effects.Effects, "check_may_start", lambda _: lambda *_: None, "effect"),
}


@pytest.mark.parametrize("rule", BREAKAGES)
def test_a_broken_rule_is_caught(model, monkeypatch, tmp_path, rule):
    owner, name, breaking, kinds = BREAKAGES[rule]
    monkeypatch.setattr(owner, name, breaking(getattr(owner, name)))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(AssertionError):
        for number in range(200):
            live_through(number, model, kinds=kinds.split())
