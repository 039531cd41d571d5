import re
import subprocess

FLOW = """
schedule: "@yearly"
inputs: {note: plain}
steps:
  - {id: a, run: "note {{ inputs.note }}"}
"""


def call(project, line):
    """As cron does: a bare environment, and the command ends at a bare %."""
    command = re.split(r"(?<!\\)%", line.split(" ", 5)[5])[0].replace(r"\%", "%")
    done = subprocess.run(["/bin/sh", "-c", command], env={"PATH": "/usr/bin:/bin"}, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_the_line_works_in_a_bare_environment(project, table):
    project.flow(FLOW)
    project.write("bin/note", '#!/bin/sh\necho "$1" >> log\n').chmod(0o755)
    state, note = project.root / "it's 100%", "5% '$(touch x)"
    done = project.json("schedule", "install", "w.yaml", "-i", f"note={note}", "--state", state)
    log = project.write(done["log"], "x" * 1_100_000)
    call(project, table.read_text())
    assert project.lines() == [note]
    assert "touch" not in table.read_text() + log.with_suffix(".sh").read_text()
    assert 0 < log.stat().st_size < 10_000
    (row,) = project.json("schedule", "list", "--state", state)
    assert (row["installed"], row["status"], row["stopped"]) == (True, "succeeded", False)


def test_only_its_own_line_is_touched(project, table):
    project.flow(FLOW)
    table.write_bytes(others := b"MAILTO=me\n\n# caf\xe9\n0 1 * * * backup\n")
    for name in ("one", "two", "one"):
        project.cli("schedule", "install", "w.yaml", "-s", name)
    assert table.read_bytes().count(b"# reach-flow:") == 2
    project.cli("schedule", "remove", "one")
    assert [row["installed"] for row in project.json("schedule", "list")] == [False, True]
    project.cli("schedule", "remove", "two")
    assert table.read_bytes() == others
    assert "two" in project.cli("schedule", "remove", "twoo", code=2).stderr


def test_an_unreadable_crontab_is_left_alone(project, table):
    project.flow(FLOW)
    table.write_text("mine\n")
    table.with_name("broken").touch()
    assert "Permission denied" in project.cli("schedule", "install", "w.yaml", code=1).stderr
    assert table.read_text() == "mine\n"


def test_print_and_systemd_install_nothing(project, table):
    project.flow(FLOW)
    assert project.cli("schedule", "install", "w.yaml", "--print").stdout.startswith("* * * * * /bin/sh /")
    units = project.cli("schedule", "install", "w.yaml", "--systemd", "--state", "5%").stdout
    assert "OnCalendar=minutely" in units and "/5%%/cron/" in units
    assert not table.exists()


def test_secrets_of_this_shell_are_pointed_out_and_not_kept(project, table):
    project.flow(FLOW + "secrets: [ONE, TWO]\n")
    project.write(".env", "TWO=from-the-file\n")
    project.cli("schedule", "install", "w.yaml", "-i", "note=hunter2hunter2", env={"ONE": "hunter2hunter2"})
    assert "will not have ONE, set only" in project.stderr
    assert b"hunter2" not in project.stored() + table.read_bytes()


def test_a_schedule_that_is_never_called_is_marked(project):
    project.flow(FLOW)
    project.cli("schedule", "install", "w.yaml", "--schedule", "@hourly")
    assert "not called" not in project.cli("schedule", "list").stdout
    subprocess.run(["touch", "-t", "202001010000", *project.root.glob("var/cron/*.sh")], check=True)
    assert "not called" in project.cli("schedule", "list").stdout
    assert "not called" in project.cli("doctor", code=1).stdout
