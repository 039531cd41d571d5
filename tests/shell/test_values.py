"""Values stay data in real shells, wherever a script puts them."""

import asyncio
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reach_flow.core.errors import StepError
from reach_flow.core.values import Spliced
from reach_flow.steps.run_command import DEFAULT_SHELL, launch_script, parse_shell
from reach_flow.system.processes import Processes

AWKWARD = 'it\'s "a" $(echo no) `echo no`; * ~ \\ & $HOME {{ 1 }} %s\nEND\n\t第二行\x01\x7f  -n\\'
PORTABLE = [
    "printf %s @@",
    'printf "@@\\n"',
    'printf %s "@@"',
    "printf %s '@@'",
    "printf %s ''@@\"\"",
    'printf %s "$(printf %s @@)"',
    'printf %s "$(printf %s "$(printf %s \'@@\')")"',
    'printf %s "`printf %s @@`"',
    'printf %s "`printf %s \\"@@\\"`"',
    'x=`printf %s "@@"`; printf %s "$x"',
    'x=@@; printf %s "$x"',
    'export x=@@; printf %s "$x"',
    "cat <<END\n@@\nEND",
    "cat <<-END\n\t@@\n\tEND",
    "cat <<END\n$(printf %s @@)\nEND",
    "cat <<END\n`printf %s '@@'`\nEND",
    "cat <<END | cat\n@@\nEND",
    ": <<'A'; cat <<B\nit's\nA\n@@\nB",
    'printf %s "$(cat <<END\n@@\nEND\n)"',
    "# it's @@\nprintf %s @@ # \" @@",
    'printf %s "${unset:-@@}"',
    "printf %s ${unset:-'@@'}",
    'printf %s "$(case a in b) ;; (c|d) ;; a) printf %s @@;; esac)"',
    'case @@ in @@) printf %s "@@";; esac',
    "case @@\nin\n  *) printf %s @@;;\nesac",
    'show() { printf %s "$1"; }; show @@',
    'for x in @@; do\n  if true; then printf \\\n %s "$x"; fi\ndone',
    ": a#'b' ${#HOME} $# $((1 << 2)) \\' \"\\\"\"; printf %s @@ 2>&1",
    'f() { printf %s "`printf %s @@`"; }; f',
    "sh -c 'printf %s \"$1\"' - @@",
    "printf %s @@ | sed -e s/no/no/",
    'x=@@ awk \'BEGIN { printf "%s", ENVIRON["x"] }\'',
]
BASH_ONLY = [
    "printf %s $'@@'",
    ": $'\\''; printf %s @@",
    "cat <<< @@",
    "cat <(printf %s @@)",
    'a=(x @@); printf %s "${a[1]}"',
    "[[ @@ == @@ && ( a =~ ^(a|b)$ ) ]] && printf %s @@",
    'x=a; printf %s "${x/a/@@}"',
    'function f { local x=@@; printf %s "$x"; }; f',
    "for ((i = 0; i < 1; i++)); do printf %s @@; done",
    "((printf %s @@) | cat)",
    "f() { printf %s @@; }; export -f f; echo | xargs bash -c f",
    "f() { printf %s '@@'; }; declare -fx f; bash -c f",
    'g() { cat <<END\n@@\nEND\n}; f() { printf %s "`g`"; }; typeset -x -f f g; bash -c f',
    'IFS= read -r -d "" x <<< @@. || printf %s "${x%.*}"',
]
needs_dash = pytest.mark.skipif(not shutil.which("dash"), reason="dash is not installed")


@pytest.fixture(scope="module")
def output_of(tmp_path_factory):
    """Runs a script in which each `@@` is the value."""
    folder: Path = tmp_path_factory.mktemp("shell")
    (folder / "for a glob to find").touch()
    processes = Processes()

    def run(script, value, shell=DEFAULT_SHELL):
        literals = tuple(script.split("@@"))
        launch = launch_script(Spliced(literals, (value,) * (len(literals) - 1)), parse_shell(shell))
        done = runner.run(
            processes.run(
                launch.argv,
                cwd=folder,
                env={"PATH": os.environ["PATH"], "HOME": "/home", "LANG": "C.UTF-8"},
                attachments=launch.attachments,
                max_output=2**28,
                on_stdout=len,
                on_stderr=len,
            )
        )
        assert (done.exit_code, done.stderr) == (0, b"")
        return done.stdout.decode().rstrip("\n")

    with asyncio.Runner() as runner:
        yield run
        runner.run(processes.close())


@pytest.mark.parametrize("script", PORTABLE + BASH_ONLY)
def test_a_value_is_data_in_bash(output_of, script):
    assert output_of(script, AWKWARD) == AWKWARD
    assert output_of(script, "") == ""


@needs_dash
@pytest.mark.parametrize("script", PORTABLE)
def test_a_value_is_data_in_dash(output_of, script):
    assert output_of(script, AWKWARD, "dash -e") == AWKWARD


@settings(max_examples=100)
@given(st.sampled_from(PORTABLE + BASH_ONLY), st.text("'\"\\$`(){}[]*?!#;&|<> \t\n\r-=aé中"))
def test_any_text_is_data(output_of, script, value):
    assert output_of(script, value) == value.rstrip("\n")


@pytest.mark.parametrize(
    ("script", "value", "expected"),
    [
        ("printf '<%s>' @@", ["a b", "", "*", 1, {"名": None}], '<a b><><*><1><{"名": null}>'),
        ("printf @@ a", "-vx %s", "-vx %s"),
        ("set -- @@; echo $#", [], "0"),
        ("set -- @@; echo $#", "", "1"),
        ("a=(@@); echo ${#a[@]}", ["a b", "c"], "2"),
        ("@@", ["echo", "a;b"], "a;b"),
        ("@@", ["sh", "-c", "echo whole"], "whole"),
        ("printf '<%s>' \"@@\" x@@", ["a", 1], '<["a", 1]><x["a", 1]>'),
        ('x=@@; echo "$x"', ["a", True], '["a", true]'),
        ("echo $@@ \"$@@\" '$@@'", "HOME", "$HOME $HOME $HOME"),
        ('printf "%s " "C:\\@@" \\@@ "\\\\@@"', "x", "C:\\x x \\x "),
        ('x=a; echo "$x@@"', "b", "ab"),
        ("cat <<END\n'@@' \"@@\"\nEND", "a", "'a' \"a\""),
        ("echo $(( @@ + 1 ))", 41, "42"),
        ("echo $(( @@ + 1 ))", " 010\n", "11"),
        ("a=1; echo $((a-@@))", "-5", "6"),
        ("s=abcd; a=(x y z); echo ${s:@@} ${a[@@]}", 2, "cd z"),
        ("[[ @@ -gt 7 ]] && [ @@ -lt 9 ] && echo yes", "08", "yes"),
        ("echo {1..@@}", 3, "1 2 3"),
        ("echo {6..@@}", "08", "06 07 08"),
        ("[ 2024@@ -gt 202407 ] && echo $((1@@)) $((@@@@))", "08", "108 808"),
        ("declare -A m=([08]=aug); echo ${m[@@]}", "08", "aug"),
        ("declare -A m=([@@]=a); m[@@]+=b; echo ${!m[@]} ${m[@@]}", "08", "08 ab"),
        ("declare -A m; a=({0..20}); echo ${a[@@]}", "010", "10"),
        ("echo $(( $(echo @@ | cut -c3-4) ))", "0830", "30"),
        ("[[ $(echo @@ | tr -d -) -gt 20240101 ]] && echo later", "2024-01-10", "later"),
        ("(( $(echo @@ | awk '{print ($1 > 1.2)}') )) && echo more", 1.5, "more"),
        ("echo a >&@@", 1, "a"),
        ("n=@@; echo $n $((10#$n))", "08", "08 8"),
        ("n=@@; echo $((${n%.*} + 1))", 1.5, "2"),
        ("for n in @@; do printf $((n * 2)); done", [1, 2], "24"),
        ("s=@@; n=$(echo $s | awk '{print NF}'); echo $((n + ${#s}))", "a b", "5"),
        ("declare -A m; k=@@; m[$k]=1; echo ${m[$k]}", "a b", "1"),
        ("x=@@; echo ${!x}", "HOME", "/home"),
        ("echo @@>/dev/stdout", 2, "2"),
        ("echo $(( $(printf %s @@ | wc -c) + 1 ))", "a b", "4"),
        ("echo $(( $(wc -l < @@) + 1 ))", "for a glob to find", "1"),
        (": @@\necho $((LINENO - $(bash -c 'echo $LINENO')))", "a\nb\nc", "1"),
    ],
)
def test_what_a_value_becomes(output_of, script, value, expected):
    assert output_of(script, value) == expected


@pytest.mark.parametrize("shell", [DEFAULT_SHELL, pytest.param("dash", marks=needs_dash)])
def test_values_lists_and_scripts_may_be_large(output_of, shell):
    assert int(output_of("printf %s @@ | wc -c", "中'" * 250_000, shell)) == 1_000_000
    assert output_of("set -- @@; echo $#", list(range(20_000)), shell) == "20000"
    assert output_of(": padding\n" * 20_000 + "cat; echo @@", "end", shell) == "end"


@pytest.mark.parametrize("shell", [DEFAULT_SHELL, "bash -eua"])
def test_children_do_not_inherit_values(output_of, shell):
    script = ": @@; own=1; env; ps -o args= -p $$; cat /dev/fd/3 2>/dev/null || true"
    seen = output_of(script, "private", shell)
    assert "private" not in seen
    assert ("own=1" in seen.splitlines()) == (shell == "bash -eua")


@pytest.mark.parametrize(
    "script",
    [
        "echo $(( @@ + 1 ))",
        "echo $[ @@ ]",
        "(( @@ ))",
        "for ((i = 0; i < @@; i++)); do :; done",
        'echo $(( "@@" ))',
        "echo $(( $(echo @@) ))",
        "[[ $(echo @@ | cut -c1) -gt 1 ]]",
        "echo $(( ${unset:-@@} ))",
        "cat <<END\n$(( @@ ))\nEND",
        "let x=@@",
        "declare -i x; x=@@",
        "a[@@]=1",
        "a=([@@]=1)",
        "echo ${a[@@]}",
        "echo ${HOME:1:@@}",
        "unset 'a[@@]'",
        '[[ "@@" -gt 1 ]]',
        "[[ a && 1 -eq @@ ]]",
        "[ @@ -gt 1 ]",
        "echo {1..@@}",
        "echo >&@@",
        "a[${unset:=@@}]=1",
        "SECONDS=@@",
        "n=@@; echo $((n + 1))",
        'n=@@; m=$n; [[ "$m" -gt 1 ]]',
        "for n in @@; do let n++; done",
        "a=(@@); echo $((a[0]))",
        "echo @@ | while read -r n; do (( n )); done",
        "set -- @@; echo $(($1))",
    ],
)
def test_text_is_refused_where_the_shell_wants_a_number(output_of, script):
    with pytest.raises(StepError, match="must be an integer"):
        output_of(script, "x + 1")


@pytest.mark.parametrize("value", [2**63, 1.5, True, None, "", "1 2", "１"])
def test_only_integers_that_fit_are_numbers(output_of, value):
    with pytest.raises(StepError, match="must be an integer"):
        output_of("echo $(( @@ ))", value)


def test_nul_is_refused(output_of):
    with pytest.raises(StepError, match="NUL"):
        output_of("echo @@", "a\0b")
