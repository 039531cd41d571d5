import pytest
from harness import GATE, wait_for

TOKEN = "made-up-token-0123456789"


def ran(project, *flags, **options):
    project.write("log", "")
    project.run(*flags, **options)
    return "".join(project.lines())


def test_rerun_never_keeps_a_checkpoint_until_the_flag(project):
    project.flow("steps: [{id: a, rerun: never, run: echo x >> log}]")
    project.run()
    project.edit("w.yaml", "echo x", "echo y")
    assert (ran(project), ran(project, "--rerun", "a")) == ("", "y")


def test_rerun_always_counts_only_if_its_output_differs(project):
    project.flow(
        "steps: [{id: a, rerun: always, run: echo a >> log; cat $(echo f)}, {id: b, run: echo b >> log}]"
    )
    project.write("f", "1")
    assert (ran(project), ran(project)) == ("ab", "a")
    project.write("f", "2")
    assert ran(project) == "ab"


def test_sources_replace_earlier_steps_as_the_reason_to_run(project):
    project.flow("steps: [{id: a, run: echo one}, {id: b, sources: ['in/*'], run: echo b >> log}]")
    project.write("in/x", "1")
    project.run()
    project.edit("w.yaml", "one", "two")
    project.write("in/x", "1")
    assert ran(project) == ""
    for name in ("in/x", "in/y"):
        project.write(name, "2")
        assert ran(project) == "b" and name in project.stderr
    (project.root / "in/x").unlink()
    assert ran(project) == "b" and "in/x" in project.stderr


def test_a_created_file_is_remade_and_counts_only_if_it_differs(project):
    project.flow(
        "steps: [{id: a, creates: [f], run: echo a >> log; echo one > f}, {id: b, run: echo b >> log}]"
    )
    project.run()
    (project.root / "f").unlink()
    assert ran(project) == "a" and "f is gone" in project.stderr
    project.edit("w.yaml", "one", "two")
    assert ran(project) == "ab"
    project.edit("w.yaml", "[f]", "[g]")
    project.run(code=1)


def test_the_cache_serves_other_sessions_with_the_same_files_and_secrets(project):
    project.flow("{secrets: [S], steps: [{id: a, cache: 1d, sources: [f], run: echo a >> log}]}")
    project.write("f", "1")
    project.env["S"] = "first-value"
    assert (ran(project), ran(project, session="b"), ran(project, "--rerun", "a")) == ("a", "", "a")
    project.write("f", "2")
    assert ran(project, session="c") == "a"
    project.env["S"] = "second-value"
    assert ran(project, session="d") == "a"
    project.edit("w.yaml", "1d", "1ms")
    assert ran(project, session="e") == "a"


def test_the_cache_is_refused_on_effects(project):
    for work in ("run: 'true', once: true", "http: {url: '{{ env.URL }}', method: POST}"):
        project.flow(f"steps: [{{id: a, cache: 1d, {work}}}]")
        project.run(code=2)
        assert "cache" in project.stderr


def test_a_secret_output_is_never_stored_and_is_fetched_only_when_needed(project, server):
    project.flow("""
        steps:
          - {id: login, secret: true, http: {url: "{{ env.URL }}/login", json: {}}}
          - {id: a, http: {url: "{{ env.URL }}/a", headers: {X-T: "{{ steps.login.output.token }}"}}}
          - {id: b, http: {url: "{{ env.URL }}/b", headers: {X-T: "{{ steps.login.output.token }}"}}}
    """)
    server.reply = lambda request: {"token": request.headers["X-T"] or f"{TOKEN}{len(server.requests)}"}
    assert TOKEN not in str(project.run("-v")) + project.stderr
    project.run()
    project.run("--rerun", "b")
    assert [request.path for request in server.requests] == ["/login", "/a", "/b", "/login", "/b"]
    assert server.requests[-1].headers["X-T"] == f"{TOKEN}4"
    assert TOKEN.encode() not in project.stored()


@pytest.mark.parametrize(("script", "code"), [("cat f; false", 1), ("cat f; cat f >&2", 0)])
def test_a_secret_step_leaves_its_token_out_of_logs_and_failures(project, script, code):
    project.write("f", TOKEN)
    project.flow({"steps": [{"id": "a", "secret": True, "run": script}]})
    assert TOKEN not in str(project.run("-v", code=code)) + project.stderr
    assert TOKEN.encode() not in project.stored()


def test_an_effect_is_resent_with_a_fresh_secret_after_a_crash(project, server):
    project.flow("""
        steps:
          - {id: login, secret: true, run: echo token-$RANDOM-$$}
          - id: pay
            once: {idempotent: true}
            http: {url: "{{ env.URL }}", json: 1, headers: {X-T: "{{ steps.login.output }}"}}
    """)
    project.crash_at("after_effect")
    project.run()
    first, second = (request.headers for request in server.requests)
    assert first["Idempotency-Key"] == second["Idempotency-Key"] and first["X-T"] != second["X-T"]


def test_items_with_one_lock_take_turns(project):
    project.flow("""
        steps:
          - {id: a, for_each: [1, 2, 3], max_concurrent: 3, lock: l, run: mkdir held; sleep 0.05; rmdir held}
    """)
    assert project.run()["counts"]["ran"] == 3


def test_a_lock_holds_across_sessions_and_dies_with_its_run(project):
    project.flow({"steps": [{"id": "a", "lock": "l", "run": GATE}]})
    holder = project.start()
    wait_for(project.lines)
    project.write("other.yaml", "{timeout: 0.5, steps: [{id: a, lock: l, run: echo other >> log}]}")
    project.cli("run", "other.yaml", code=1)
    assert "waiting for the lock" in project.stderr and project.lines() == ["gate"]
    holder.kill()
    holder.wait()
    project.edit("other.yaml", "0.5", "60")
    project.cli("run", "other.yaml")


def test_a_secret_in_a_loop_is_fetched_for_each_item_that_needs_it(project):
    project.flow("""
        steps:
          - id: each
            for_each: [x, y]
            steps:
              - {id: login, secret: true, run: "echo {{ item }} >> log; echo token-{{ item }}"}
              - {id: use, run: "[ {{ steps.login.output }} = token-{{ item }} ]"}
    """)
    assert (ran(project), ran(project), ran(project, "--rerun", "each[y].use")) == ("xy", "", "y")


def test_a_fresh_secret_does_not_ask_for_approval_again(project):
    project.flow("""
        steps:
          - {id: login, secret: true, run: echo token-$RANDOM-$$}
          - {id: ok, approval: Pay}
          - {id: pay, once: true, run: "echo {{ steps.login.output }} >> log"}
    """)
    project.run(code=3)
    project.cli("approve", "abc")
    assert ran(project).startswith("token-")
