"""The manual against the product: its YAML, commands, links and reference."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import textwrap

import click
import pytest
from harness import BIN, REPOSITORY, wait_for

from reach_flow import api
from reach_flow.cli.main import cli
from reach_flow.core import limits

PAGES = {
    str(path.relative_to(REPOSITORY)): path.read_text()
    for path in sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])
}
GENERATOR = runpy.run_path(str(REPOSITORY / "docs/make_reference.py"))
COMMANDS = dict(GENERATOR["commands_of"](cli))
EXAMPLES = sorted(REPOSITORY.glob("workflows/**/*.yaml"))
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)

# What a list of steps may take for granted.
AROUND_STEPS = """
inputs: {word: a, file: a.txt, name: Ada}
tools:
  count_lines: {description: Count., parameters: {file: {type: string}}, run: "wc -l {{ file }}"}
steps:
- {id: rows, set: []}
"""


def blocks(page, language):
    return [text for marked, text in FENCE.findall(PAGES[page]) if marked == language]


def whole_workflow(block):
    block = textwrap.dedent(block)
    if block.startswith("- "):
        return AROUND_STEPS + block
    return block if re.search("^steps:", block, re.MULTILINE) else block + "steps: [{id: only, set: 1}]\n"


@pytest.mark.parametrize(
    "block",
    [
        pytest.param(block, id=f"{page}-{number}")
        for page in sorted(PAGES.keys() - {"CONTRIBUTING.md"})
        for number, block in enumerate(blocks(page, "yaml"), 1)
    ],
)
def test_yaml_validates(project, block):
    shutil.copytree(REPOSITORY / "workflows", project.root / "workflows")
    project.write("prompts/mood.j2", "{{ poem }}")
    project.write("jobs/sums.py", "def total(path, column): ...")
    project.flow(whole_workflow(block))
    try:
        api.validate(project.root / "w.yaml", api.Place(project.root, None), "openai/gpt-4o-mini")
    except Exception as error:
        pytest.fail(error.report())


def command_lines(text):
    """The words after each `reach-flow` that starts a command."""
    start = r"(?:^|&& |\| )\s*(?:\w+=\S+ )*(?:\.venv/bin/)?reach-flow (.*?)(?= && | \| | > |$)"
    lines = re.findall(start, text.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def parse(words):
    """The command that the words lead to. Raises if click would refuse them; runs nothing."""
    command, path, parent = cli, "reach-flow", None
    while isinstance(command, click.Group):
        parent = command.context_class(command, parent=parent, allow_interspersed_args=False)
        words = click.Command.parse_args(command, parent, list(words))
        if not words:
            return path
        name, command, words = command.resolve_command(parent, words)
        path += f" {name}"
    command.make_context(path, words, parent)
    return path


def test_every_command_line_parses(project, monkeypatch):
    monkeypatch.chdir(project.root)
    texts = [text for page in PAGES.values() for _, text in FENCE.findall(page)]
    texts += [re.sub(r"(?m)^# ", "", path.read_text()) for path in EXAMPLES]
    lines = [words for text in texts for words in command_lines(text)]
    assert len(lines) > 40
    for words in lines:
        try:
            parse(words)
        except click.ClickException as error:
            pytest.fail(f"reach-flow {shlex.join(words)}: {error.format_message()}")


@pytest.mark.parametrize("line", ["rnu w.yaml", "run w.yaml --sesion a", "show", "schedule add w.yaml"])
def test_a_wrong_command_line_would_be_noticed(line):
    with pytest.raises(click.UsageError):
        parse(line.split())


@pytest.mark.parametrize("path", COMMANDS)
def test_help_has_an_example(path):
    examples = [parse(words) for words in command_lines(COMMANDS[path].help)]
    assert any(f"{example} ".startswith(f"{path} ") for example in examples)


def test_every_command_is_explained():
    table = PAGES["docs/commands.md"].split("\n## ")[0]
    names = {path.split()[1] for path in COMMANDS}
    assert names - set(re.findall(r"`([\w-]+)", table)) == set()


def prose(text):
    return FENCE.sub("", text)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(PAGES[page])))
    for target in targets:
        if "://" not in target:
            name, _, anchor = target.partition("#")
            yield ((REPOSITORY / page).parent / name).resolve() if name else REPOSITORY / page, anchor


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {path for path, _ in links("README.md")}
    assert {*REPOSITORY.glob("docs/*.md"), REPOSITORY / "README.zh.md"} - linked == set()


def test_both_readmes_give_the_same_commands():
    assert blocks("README.zh.md", "sh") == blocks("README.md", "sh")


def test_recipes_list_every_example():
    assert set(EXAMPLES) - {path for path, _ in links("docs/recipes.md")} == set()


def test_the_reference_is_current():
    is_current = PAGES["docs/reference.md"] == GENERATOR["reference"]()
    assert is_current, "run `.venv/bin/python docs/make_reference.py`"


def test_the_stated_limits_are_those_of_the_code():
    for stated in (
        f"{limits.WORKFLOW_BYTES // 10**6} MB, and {limits.NODES:,} nodes",
        f"| nesting | {limits.NESTING} levels",
        f"| items in a loop | {limits.ITEMS:,} |",
        f"| {limits.OUTPUT_BYTES // 2**20} MiB",
    ):
        assert stated in PAGES["docs/limits.md"]


def test_the_tutorial(project):
    start, again, add_a_file, look = blocks("docs/tutorial.md", "sh")
    first, second = map(json.loads, blocks("docs/tutorial.md", "json"))
    (slow,) = blocks("docs/tutorial.md", "yaml")

    def type_in(script):
        done = subprocess.run(
            ["bash", "-ec", script], cwd=project.root, env=project.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    started = type_in(start).stdout
    assert json.loads(started[started.index("{") :]) == first
    project.root /= "notes"
    repeated = type_in(again)
    assert json.loads(repeated.stdout) == first
    assert "nothing to do" in repeated.stderr
    added = json.loads(type_in(add_a_file.strip() + " --json").stdout)
    assert added["output"] == second
    assert added["counts"]["reused"] == 2

    # In place of its sleep, each item is logged, and the third waits to be killed.
    gate = "echo {{ item }} >> log; until [ {{ item }} -lt 2 ] || [ -e go ]; do sleep 0.02; done"
    project.edit("workflows/hello.yaml", "\noutputs:", slow.replace("sleep 1", gate) + "\noutputs:")
    process = subprocess.Popen(shlex.split(again), cwd=project.root, env=project.env)
    project.started.append(process)
    wait_for(lambda: "2" in project.lines())
    process.kill()
    process.wait()
    project.write("go", "")
    type_in(again)
    assert project.lines() == ["0", "1", "2", "2", "3", "4"]
    assert "words[data/more.txt]" in type_in(look).stdout


def test_the_python_api_page(project):
    project.cli("init")
    script = "\n".join(blocks("docs/python-api.md", "python"))
    done = subprocess.run(
        [BIN / "python", "-c", script], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("succeeded {'words': 32,")


def test_the_recipe_with_an_approval(project):
    shutil.copytree(REPOSITORY / "workflows", project.root / "workflows")
    (recipe,) = (block for block in blocks("docs/recipes.md", "sh") if "approve" in block)
    assert [project.cli(*words, code=None).returncode for words in command_lines(recipe)] == [3, 0, 0]
    assert len(project.lines("out/sent.log")) == 3


def test_a_step_kind_takes_one_file_and_one_line(project):
    source, line = blocks("CONTRIBUTING.md", "python")
    project.flow(*blocks("CONTRIBUTING.md", "yaml"))
    project.run(code=2)

    copy = project.root.parent / "copy"
    shutil.copytree(REPOSITORY / "reach_flow", copy / "reach_flow")
    (copy / "reach_flow/steps/shorten.py").write_text(source)
    registry = copy / "reach_flow/steps/registry.py"
    registry.write_text(registry.read_text().replace("_BUILT_IN = {\n", "_BUILT_IN = {\n" + line))
    project.env["PYTHONPATH"] = str(copy)

    assert f"outputs `{project.run()['output']}`" in PAGES["CONTRIBUTING.md"]
    assert project.run()["counts"]["ran"] == 0
    project.edit("w.yaml", "15", "9")
    assert "its width" in project.cli("plan", "w.yaml", "-s", "abc").stdout
