"""The `run` step, through the command line."""

import pytest


def one_step(project, **step):
    project.flow({"steps": [{"id": "a", **step}]})


def test_settings_beside_the_script(project):
    project.write("sub/here.txt", "here")
    project.flow("""
        env: {SHARED: flow, OWN: flow}
        inputs: {words: {type: list, default: ["a b", "*"]}, code: "echo 1; echo 2"}
        steps:
          - id: plain
            run: cat; echo $SHARED $OWN $NO_COLOR $TERM; echo; echo warning >&2; exit 3
            env: {OWN: 1.10}
            ok_codes: [0, 3]
          - {id: fed, run: cat - here.txt, stdin: "{{ inputs.words }}", cwd: sub}
          - {id: listed, run: [printf, "<%s>", "{{ inputs.words }}", "$HOME {{ inputs.code }}"]}
          - {id: raw, run: "{{ inputs.code | raw }}"}
          - {id: looped, run: "{% for word in inputs.words %}echo {{ word }};{% endfor %}"}
          - {id: python, run: print(6 * 7), shell: python3}
          - {id: gbk, run: "od -An -tx1 >&2; printf '\\\\326\\\\320'", stdin: 文, encoding: gbk}
        outputs:
          plain: "{{ [steps.plain.output, steps.plain.stderr, steps.plain.exit_code] }}"
          texts: "{{ [steps.fed.output, steps.listed.output, steps.raw.output, steps.looped.output] }}"
          others: "{{ [steps.python.output, steps.gbk.output, steps.gbk.stderr.split()] }}"
    """)
    assert project.run()["output"] == {
        "plain": ["flow 1.10 1 dumb", "warning", 3],
        "texts": ['["a b", "*"]here', "<a b><*><$HOME echo 1; echo 2>", "1\n2", "a b\n*"],
        "others": ["42", "中", ["ce", "c4"]],
    }


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"run": "printf 'why%s' not >&2; exit 7"}, ["exit code 7", "whynot"]),
        ({"run": "false | cat; echo on"}, ["exit code 1"]),
        ({"run": "i=0; ((i++)); echo on"}, ["first command that fails", "`|| true`"]),
        ({"run": "kill -TERM $$"}, ["SIGTERM"]),
        ({"run": ["no-such-program"]}, ["was not found", "PATH"]),
        ({"run": "true", "cwd": "nowhere"}, ["nowhere does not exist"]),
        ({"run": "printf '\\377'"}, ["not valid utf-8", "`encoding`"]),
        ({"run": "env true {{ 'x' * 3000000 }}"}, ["`stdin`", ".output_file"]),
        ({"run": ["true", "{{ 'x' * 3000000 }}"]}, ["`stdin`", ".output_file"]),
    ],
)
def test_a_failure_gives_its_cause(project, step, expected):
    one_step(project, **step)
    project.cli("run", "w.yaml", code=1)
    assert [part for part in expected if part not in project.stderr] == []


def test_every_fault_is_found_before_anything_runs(project):
    project.flow("""
        inputs: {v: text}
        steps:
          - {id: first, run: echo ran >> log}
          - {id: a, run: "eval {{ inputs.v }}"}
          - {id: b, run: [python, -c, "print({{ inputs.v }})"]}
          - {id: c, run: "puts {{ inputs.v }}", shell: ruby}
          - {id: d, run: [ls], shell: bash}
          - {id: e, run: ls, encoding: utf-9, ok_codes: [256], env: {"A=B": c}}
          - {id: f, run: ""}
    """)
    project.cli("run", "w.yaml", code=2)
    expected = ["`eval`", "`python`", "`ruby`", "no shell", "utf-9", "0 to 255", "name a variable", "empty"]
    assert [part for part in expected if part not in project.stderr] == []
    assert project.lines() == []


def test_the_log_has_stderr_and_the_start_of_stdout(project):
    one_step(project, run="seq 100000; echo warned >&2")
    assert project.run()["output"].endswith("\n100000")
    log = project.cli("logs", "abc", "a").stdout
    assert "warned" in log and "9999\n" in log and "99999" not in log


@pytest.mark.parametrize(
    ("step", "edited"),
    [
        ({"run": "python3 job/__main__.py"}, "job/part.py"),
        ({"run": "python3 -m job"}, "job/part.py"),
        ({"run": "./sub/x.sh"}, "sub/x.sh"),
        ({"run": "cd sub && bash x.sh"}, "sub/x.sh"),
        ({"run": ["cat", "{{ 'x.sh' }}"], "cwd": "sub"}, "sub/x.sh"),
        ({"run": "cat < sub/x.sh"}, "sub/x.sh"),
        ({"run": "f() { cat ${1#*=}; }; f --in={{ 'sub' }}/x.sh"}, "sub/x.sh"),
    ],
)
def test_editing_a_file_that_it_runs_or_names_reruns_it(project, step, edited):
    project.env["PYTHONPATH"] = str(project.root)
    project.write("job/__main__.py", "import job.part")
    project.write("job/part.py", "print('one')")
    project.write("sub/x.sh", "#!/bin/sh\necho one").chmod(0o755)
    one_step(project, **step)
    project.run()
    assert project.run()["counts"]["ran"] == 0
    project.edit(edited, "one", "three")
    assert project.run()["output"].endswith("three")
    assert edited in project.stderr


def test_a_step_that_writes_its_own_script_is_reused(project):
    one_step(project, run="echo 'echo made' > made.sh; sh made.sh")
    assert project.run()["output"] == "made"
    assert project.run()["counts"]["ran"] == 0


def test_a_changed_variable_reruns_it_and_a_changed_secret_does_not(project):
    project.env["TOKEN"] = "it's the first"
    project.flow("""
        secrets: [TOKEN]
        env: {MODE: one}
        steps: [{id: a, run: ": {{ secrets.TOKEN }}; echo $MODE", env: {T: "{{ secrets.TOKEN }}"}}]
    """)
    project.run()
    project.env["TOKEN"] = "it's the second"
    assert project.run()["counts"]["ran"] == 0
    project.edit("w.yaml", "one", "two")
    assert project.run()["output"] == "two"
    assert "`env`" in project.stderr


@pytest.mark.parametrize("elsewhere", ['bash -c "$(declare -f f); f"', "bash -c f"])
def test_a_function_does_not_run_in_another_shell_without_its_values(project, elsewhere):
    project.flow(
        {
            "inputs": {"folder": "build"},
            "steps": [{"id": "a", "run": "set -a; f() { echo {{ inputs.folder }}/ > log; }; " + elsewhere}],
        }
    )
    project.run(code=1)
    assert "Pass it as an argument" in project.stderr
    assert project.lines() == []


def test_exporting_functions_exports_only_the_values_in_them(project):
    script = "f() { : {{ 'inside' }}; }; export -f f; : {{ 'outside' }}; env"
    one_step(project, run=script)
    shown = project.cli("run", "w.yaml").stdout
    assert "=inside" in shown and "outside" not in shown


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_script_does_not_start_without_its_values(project, shell):
    project.write("sudo", '#!/bin/sh\nexec "$@" 3<&-').chmod(0o755)
    one_step(project, run="echo {{ 'build' }}/ > log", shell=f"./sudo {shell}")
    project.run(code=1)
    assert "from `shell` into the script" in project.stderr
    assert project.lines() == []


def test_a_first_line_that_names_another_program_is_a_fault(project):
    script = "#!/usr/bin/env python3\nprint(6 * 7)"
    one_step(project, run=script)
    project.cli("run", "w.yaml", code=2)
    assert "`bash` would run it" in project.stderr
    steps = [{"run": "#!/bin/sh\n:"}, {"run": "#! /usr/bin/env bash\n:"}]
    steps += [{"run": "#!/usr/bin/env -S bash -eu\n:"}, {"run": script, "shell": "python3"}]
    project.flow({"steps": [{"id": f"s{n}", **step} for n, step in enumerate(steps)]})
    assert project.run()["output"] == "42"


def test_a_value_that_looks_meant_for_the_shell_stays_data_and_is_pointed_out_once(project):
    one_step(project, run='for x in {{ item }}; do echo "<$x>"; done', for_each=["a b", "c\nd"])
    assert project.run()["output"] == ["<a b>", "<c\nd>"]
    assert project.stderr.count("`for` takes text as one word") == 1


def test_a_folder_on_the_path_is_not_taken_for_the_program_of_its_name(project):
    project.write("bin/nosuch/file", "")
    project.flow({"steps": [{"id": "a", "run": ["nosuch"], "env": {"PATH": "bin"}}]})
    project.run(code=1)
    assert 'the program "nosuch" was not found' in project.stderr


def test_a_relative_folder_on_the_path_starts_at_the_steps_own(project):
    project.write("inner/bin/hello", "#!/bin/sh\necho hi")
    (project.root / "inner/bin/hello").chmod(0o755)
    project.flow({"steps": [{"id": "a", "run": ["hello"], "cwd": "inner", "env": {"PATH": "bin"}}]})
    assert project.run()["output"] == "hi"
