import fcntl
import os
import subprocess

from harness import BIN

CONFIG = """
[parameters]
"path.session" = "abc"
"path.name" = "hook"
"body.workflow" = "hook"
"""


def test_schemathesis_finds_no_server_error(project, serve):
    project.write(
        "workflows/hook.yaml", "{secrets: [S], webhook: {secret: S}, steps: [{id: a, approval: ok}]}"
    )
    project.env |= {"S": "made-up", "REACH_FLOW_MODEL": "openai/none"}
    project.cli("run", "workflows/hook.yaml", "-s", "abc", code=3)
    project.write("schemathesis.toml", CONFIG)
    # The one place for a run is taken, so that no made-up model or tool is ever called.
    with project.write("var/jobs/0", "").open() as place:
        fcntl.flock(place, fcntl.LOCK_EX)
        api = serve("--max-runs", "1")
        options = f"--checks not_a_server_error --seed 1 -n {os.environ.get('FUZZ_EXAMPLES', 10)} --phases"
        command = [
            BIN / "schemathesis",
            "run",
            f"{api.url}/api/openapi.json",
            *options.split(),
            "coverage,fuzzing",
        ]
        command += ["-H", f"Authorization: Bearer {api.token}", "--exclude-path-regex", "/events$|/tools$"]
        try:
            done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
        finally:
            api.process.kill()
            api.process.wait()
    print(done.stdout[-6000:], done.stderr[-2000:])
    assert done.returncode == 0
