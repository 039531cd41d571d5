import time

import pytest

from reach_flow.system.code import CodeDigests, find_module


def write(root, files):
    for name, source in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(source)


def test_imports_are_followed_without_running_them(tmp_path):
    used = {
        "jobs/main.py": "import json, near\nraise SystemExit\ndef f():\n    from lib.text import clean",
        "jobs/near.py": "import main, importlib\nimportlib.import_module('plain.late')",
        "lib/__init__.py": "",
        "lib/text/__init__.py": "from .. import base",
        "lib/text/clean.py": "from .words import *",
        "lib/text/words.py": "import broken",
        "lib/base.py": "",
        "plain/late.py": "",
        "broken.py": "import (",
    }
    write(tmp_path, used | {"lib/unused.py": "", ".venv/lib/site-packages/json.py": ""})
    assert list(CodeDigests().of_file(tmp_path / "jobs/main.py", tmp_path)) == sorted(used)


@pytest.mark.parametrize(("first_line", "count"), [("#!/usr/bin/env python3", 2), ("#!/bin/sh", 1)])
def test_a_script_without_a_suffix_is_known_by_its_first_line(tmp_path, first_line, count):
    write(tmp_path, {"tool": f"{first_line}\nimport helper", "helper.py": ""})
    assert len(CodeDigests().of_file(tmp_path / "tool", tmp_path)) == count


@pytest.mark.parametrize("pause", [0, 0.05])
def test_files_that_appear_change_or_go_are_seen_anew(tmp_path, pause):
    digests = CodeDigests()

    def after(files):
        write(tmp_path, files)
        time.sleep(pause)
        return digests.of_file(tmp_path / "job.py", tmp_path)

    assert after({}) == {}
    assert list(after({"job.py": "import helper"})) == ["job.py"]
    assert after({"helper.py": "X = 1"})["helper.py"] != after({"helper.py": "X = 2"})["helper.py"]
    (tmp_path / "helper.py").unlink()
    assert list(after({})) == ["job.py"]


def test_find_module_prefers_a_package_as_python_does(tmp_path):
    write(tmp_path, {"a.py": "", "a/__init__.py": "", "a/b.py": ""})
    assert find_module("a", tmp_path) == tmp_path / "a/__init__.py"
    assert find_module("a.b", tmp_path) == tmp_path / "a/b.py"
    assert find_module("json", tmp_path) is None
    assert find_module("a/b", tmp_path) is None
