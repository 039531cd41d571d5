import pytest

from reach_flow.system.sandbox import available

PROBES = """
may() { if (eval "$2") >/dev/null 2>&1; then echo "$1"; fi; }
may read 'grep -q text docs/a'
may write 'echo x > docs/new'
may session 'echo x > "$OWN/a"'
may outside 'grep -q text ../outside'
may write-outside 'echo x >> ../outside'
may dotenv 'grep -q TOKEN .env'
may state 'cat var/*.* | grep -qa SQLite'
may git 'echo x >> .git/config'
may secret 'env | grep -q hush-hush'
may network 'exec 9<>/dev/tcp/127.0.0.1/$PORT'
echo {{ "end" }}
"""


@pytest.fixture(params=available())
def sandboxed(project, request):
    project.env["REACH_FLOW_SANDBOX"] = request.param
    return project


@pytest.mark.parametrize(
    ("sandbox", "expected"),
    [
        (True, "session"),
        ({"read": ["docs"], "network": True}, "read session network"),
        ({"write": ["."]}, "read write session"),
    ],
)
def test_each_limit_holds(sandboxed, server, sandbox, expected):
    for name in ("docs/a", "../outside", ".git/config"):
        sandboxed.write(name, "text")
    sandboxed.write(".env", "TOKEN=hush-hush")
    env = {"OWN": "{{ session.dir }}", "PORT": server.url.split(":")[2].split("/")[0]}
    sandboxed.flow({"steps": [{"id": "a", "run": PROBES, "env": env, "sandbox": sandbox}]})
    assert sandboxed.run()["output"].split() == [*expected.split(), "end"]


def test_the_shell_tool_gives_output_and_exit_code(sandboxed):
    command = "python3 -c 'print(1)'; exit 3"
    sandboxed.flow({"steps": [{"id": "a", "tool": "shell", "with": {"command": command}}]})
    assert sandboxed.run()["output"] == "1\nexit code 3"


def test_without_a_sandbox_nothing_runs(project):
    project.env["REACH_FLOW_SANDBOX"] = "absent"
    project.flow("steps: [{id: a, run: echo a >> log, sandbox: {write: [.]}}]")
    project.run(code=1)
    assert project.lines() == [] and "install bubblewrap" in project.stderr


@pytest.mark.parametrize(
    ("limits", "code", "complaint"),
    [
        ({"memory": "100MB"}, "bytearray(300_000_000)", "MemoryError"),
        ({"cpu": 1}, "while 1: pass", "limits.cpu"),
    ],
)
def test_limits(project, limits, code, complaint):
    project.flow({"steps": [{"id": "a", "run": ["python", "-c", code], "limits": limits}]})
    project.run(code=1)
    assert complaint in project.stderr
