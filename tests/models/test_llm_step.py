"""The `llm` step through the command."""

import json
import shutil

import pytest
from harness import REPOSITORY
from mock_server import DROP, KEY, chat, failure

METRICS = {"revenue": 128.6, "net_income": 15.2, "operating_cash_flow": 21.7, "gross_margin": 34.5}


def imported(project, *arguments):
    stderr = project.cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in stderr.splitlines()}


def test_passing_failures_are_retried_and_usage_is_offered(project, server):
    server.script(failure(429, "slow down", {"Retry-After": "0"}), DROP, chat("hi"))
    project.flow("""
        steps: [{id: a, llm: hello}]
        outputs: {text: "{{ steps.a.output }}", tokens: "{{ steps.a.usage.tokens }}"}
    """)
    assert project.run()["output"] == {"text": "hi", "tokens": 42}


def test_a_cut_off_reply_is_billed_and_not_retried(project, server):
    server.script(chat("The total is", finish="length"))
    project.flow("steps: [{id: a, llm: hello}]")
    assert project.run(code=1)["usage"]["tokens"] == 42
    assert "max_tokens" in project.stderr and len(server.requests) == 1


def test_an_edited_prompt_file_runs_again_and_is_named(project, server):
    server.reply = lambda request: chat(request.prompt)
    project.write("greet.j2", "Hello {{ who }}")
    project.flow("steps: [{id: a, llm: {prompt_file: greet.j2}, with: {who: 世界}}]")
    assert project.run()["output"] == project.run()["output"] == "Hello 世界"
    project.edit("greet.j2", "Hello", "Bye")
    assert project.run()["output"] == "Bye 世界"
    assert "greet.j2" in project.stderr and len(server.requests) == 2


def test_text_that_fits_a_schema_is_not_parsed_twice(project, server):
    server.script(chat('"007"'))
    project.flow("steps: [{id: a, llm: hello, output_schema: {type: string}}]")
    assert project.run()["output"] == "007"


def test_litellm_prints_nothing_and_gets_its_key_from_the_env_file(project, server):
    project.edit("reach-flow.yaml", "openai/m", "together_ai/m")
    project.edit("reach-flow.yaml", ", api_key_env: MOCK_KEY", "")
    project.write(".env", f"TOGETHER_API_KEY={KEY}")
    server.script(failure(400, "no such format"), chat('"hi"'))
    project.flow("steps: [{id: a, llm: hello, output_schema: {type: string}}]")
    done = project.cli("run", "w.yaml", "-q")
    assert (done.stdout, done.stderr) == ("hi\n", "")
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"


def test_a_run_imports_only_the_client_that_it_uses(project, server):
    project.flow("steps: [{id: a, llm: hello}]")
    clients = {"aiohttp", "litellm"}
    assert imported(project, "run", "w.yaml", "-s", "abc") & clients == {"aiohttp"}
    assert imported(project, "run", "w.yaml", "-s", "abc") & clients == set()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("{temperature: 0}", "no prompt"),
        ("{prompt: a, prompt_file: w.j2}", "both given"),
        ("{prompt: a, model: mokc}", 'did you mean "mock"'),
        ("{prompt: a, extra: {stream: true}}", "cannot set `stream`"),
        ("{prompt: a, max_tokens: 0}", "max_tokens"),
    ],
)
def test_a_fault_in_the_settings_is_found_at_load(project, server, settings, words):
    project.write("w.j2", "a")
    project.flow(f"steps: [{{id: a, llm: {settings}}}]")
    assert words in project.cli("validate", "w.yaml", code=2).stderr


def test_without_a_model_the_error_says_how_to_set_one(project):
    project.flow("steps: [{id: a, llm: hello}]")
    assert "--model" in project.cli("run", "w.yaml", code=2).stderr


def test_a_litellm_name_is_not_taken_for_a_mistyped_entry(project):
    project.flow("""
        models: {gpt4: {model: openai/gpt-4}}
        steps: [{id: a, llm: {prompt: a, model: gpt-4o}}]
    """)
    assert "litellm" not in imported(project, "validate", "w.yaml")


def test_the_financial_report_example_pays_once_across_a_crash(project, server):
    for folder in ("workflows", "prompts"):
        shutil.copytree(REPOSITORY / folder, project.root / folder)
    server.script(chat(json.dumps(METRICS)), chat("A good year."))
    command = ["run", "workflows/financial-report.yaml", "-s", "abc"]
    project.cli(*command, code=-9, env={"REACH_FLOW_FAULT": "after_checkpoint:metrics"})
    assert project.json(*command)["output"] == {"metrics": METRICS, "summary": "A good year."}
    extraction, summary = server.requests
    assert "营业收入 128.6 亿元" in extraction.prompt and '"net_income": 15.2' in summary.prompt
