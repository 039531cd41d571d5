"""Places where a value would be code are refused, and their harmless neighbours are not."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reach_flow.core.errors import StepError
from reach_flow.core.values import Spliced
from reach_flow.templates.shell.hazards import analyse_script
from reach_flow.templates.shell.mentions import find_mentions
from reach_flow.templates.shell.rendering import check_places, render_script


def analysed(script):
    return analyse_script(tuple(script.split("@@")))


@pytest.mark.parametrize(
    "script",
    [
        "cat <<'END'\n@@\nEND",
        "cat <<\\END\n@@\nEND",
        "cat <<@@\nx\nEND",
        "eval echo @@",
        'if true; then x=1 eval "$(echo @@)"; fi',
        "sh -c 'echo @@'",
        '/bin/bash -eo pipefail -c "echo @@"',
        "bash -lc @@",
        "sudo -u me env A=1 timeout 5 python3.12 -u -c 'print(@@)'",
        "uv run python -c @@",
        "$PYTHON -c 'print(@@)'",
        "ls | xargs -I {} sh -c 'echo @@'",
        "find . -exec sh -c 'echo @@' \\;",
        "ssh -p 22 host ls @@",
        "ssh host <<END\nls @@\nEND",
        "trap 'rm @@' EXIT",
        "awk -F, '{ print @@ }' file",
        "sed -i s/a/@@/ file",
        "sed -ne p -e @@",
        "perl -pe 's/a/@@/'",
        "node -e @@",
        "jq -r --arg a b '.@@'",
        "sqlite3 a.db 'select @@'",
        "python - <<END\nprint('@@')\nEND",
        "bash <<< @@",
        "cat <<END | bash\n@@\nEND",
        "echo @@ | tr a b | sh",
        "source <(echo @@)",
        "cat <<END\n$(eval @@)\nEND",
        "echo `sh -c @@`",
        "printf -v @@ x",
        "read -r @@",
        "declare @@=1",
        "declare -a x=@@",
        "[[ -v @@ ]]",
        "echo ${@@}",
        "echo \"${x:-'@@'}\"",
        'x=@@; eval "$x"',
        'f() { local x=@@; y="a ${x%b}"; sh -c "$y"; }',
        'read x <<< @@; echo "$x" | bash',
        'for x in @@; do trap "rm $x" EXIT; done',
        'x=@@; echo "${x@P}"',
        "PS4=@@",
        "env BASH_ENV=@@ bash job.sh",
        "a=(1); declare a=@@",
        "compgen -W @@ a",
        "compgen -W@@ a",
        "mapfile @@",
        "getopts a @@",
        "wait -n -p @@",
        "echo 'open @@",
        "echo $(echo @@",
    ],
)
def test_refused_whatever_the_value(script):
    with pytest.raises(StepError, match="would not stay data") as refusal:
        check_places(analysed(script))
    assert "`env` or `stdin`" in refusal.value.fix


@pytest.mark.parametrize(
    "script",
    [
        "python -c 'import sys' @@ -c @@",
        "python job.py -c @@ <<< @@",
        "python -m job -c @@",
        "$PYTHON job.py -c @@",
        "python - @@ <<'END'\nprint(1)\nEND",
        "echo @@ | python job.py",
        "bash @@ @@",
        "ssh -i @@ @@ uptime",
        "echo @@ | ssh host 'cat > file'",
        "awk -v x=@@ -F @@ '{ print x }' @@",
        "sed -i.safe s/a/b/ @@",
        "sed -i '' s/a/b/ @@",
        "perl -ne print @@",
        "jq --arg x @@ . @@",
        "grep -c -e @@ file",
        "echo eval sh -c @@",
        "trap cleanup @@",
        "sqlite3 @@ 'select 1'",
        "read -r -p @@ answer",
        "declare -a x=(@@)",
        'x=@@; sh -c \'echo "$1"\' - "$x"',
        'x=@@; eval "$(tool "$x")"',
        "x=@@; x=$x$x; export x",
    ],
)
def test_not_refused(script):
    assert not any(hole.refused_in or hole.integer_in for hole in analysed(script).holes)


@pytest.mark.parametrize(
    ("script", "first"), [("@@ @@", "eval"), ("bash @@ @@", "-c"), ("@@ <<< @@", "python")]
)
def test_one_value_cannot_make_another_code(script, first):
    with pytest.raises(StepError, match="would not stay data"):
        render_script(Spliced(tuple(script.split("@@")), (first, "echo a")))


@pytest.mark.parametrize(
    ("script", "values"),
    [("[ @@ @@ ]", ("-v", "a[b]")), ("test @@", (["-v", "a[b]"],)), ("x=@@; echo ${!x}", ("a[b]",))],
)
def test_a_value_cannot_become_a_subscript(script, values):
    with pytest.raises(StepError, match="would not stay data"):
        render_script(Spliced(tuple(script.split("@@")), values))


PIECES = [*"'\"`\\$(){}[]<>|&;#= \n", "@@", "@@", "$(", "${", "$((", "<<E", "\nE\n", "case a in", "[[", "]]"]
PIECES += ["sh ", "-c ", "python ", "-m ", "ssh ", "env ", "cd ", "sed ", "-f ", "a"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_script_gets_text_pasted_into_it(script):
    literals = tuple(script.split("@@"))
    values = ("MARK",) * (len(literals) - 1)
    find_mentions(analyse_script(literals), values, "")
    try:
        rendered = render_script(Spliced(literals, values))
    except StepError:
        return
    assert "MARK" not in rendered.text
