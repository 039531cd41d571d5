"""A value that may be evaluated by an indirect route is refused if it could be code there, and only then."""

import subprocess

import pytest

from reach_flow.core.errors import StepError
from reach_flow.core.values import Spliced
from reach_flow.templates.shell.hazards import analyse_script
from reach_flow.templates.shell.rendering import render_script

SUBSCRIPT = "a[$(touch ran)]"
MARKDOWN = 'It\'s [`here`](x.md): run `ls`, $(date) or d["k"] + a[0]; $5 | 第二行'
PATH = "report [final] v[2] (数据).txt"


@pytest.fixture
def bash(tmp_path):
    def run(text):
        return subprocess.run(
            ["bash", "-c", text],
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=30,
        )

    return run


def rendered(script, *values):
    literals = tuple(script.split("@@"))
    result = render_script(Spliced(literals, values * ((len(literals) - 1) // len(values))))
    return f"{result.assignments}\n{result.text}"


@pytest.fixture
def assert_stopped(bash, tmp_path):
    """The values do run when given to bash merely quoted, and the renderer refuses them."""

    def check(script, *values):
        unchecked = script
        for value in values:
            unchecked = unchecked.replace("@@", "'" + value.replace("'", "'\\''") + "'", 1)
        bash(unchecked)
        assert (tmp_path / "ran").exists()
        with pytest.raises(StepError, match="would not stay data"):
            rendered(script, *values)

    return check


@pytest.mark.parametrize(
    "script",
    [
        "n=$(echo @@); [[ $n -gt 1 ]]",
        "n=`echo @@`; m=n; echo $((m))",
        "f() { (( $1 > 1 )); }; f @@",
        'function f { shift; let "$1"; }; f a @@',
        "f() { for n; do (( n )); done; }; f @@",
        'f() { getopts n: o; (( OPTARG )); }; g() { f -n "$@"; }; g @@',
        "echo @@ > f; read n < f; echo $((n+1))",
        "echo @@ > f; mapfile -t < f; echo ${HOME:MAPFILE}",
        "echo @@ | tr x y | { read; a[REPLY]=1; }",
        "echo $(( $(basename @@) ))",
        "declare -i n; read n < <(echo @@)",
        "f() { local -i n=$1; }; f @@",
        "n=$(echo @@); echo ${!n}",
        'n=$(echo @@); read "$n" <<< 1',
        'n=$(echo @@); printf -v "$n" 1',
        'n=$(echo @@); [ -v "$n" ]',
        "n=$(echo @@); declare -n r=$n; echo $r",
        ": @@; echo $(($_))",
        ": ${n:=@@}; echo $((n))",
        "[[ @@ =~ .* ]]; echo $((BASH_REMATCH))",
        "x=@@; declare -n r=x; (( r ))",
        "touch @@; for f in a*; do (( f )); done",
        "f() { eval '(( $1 ))'; }; f @@",
        "bash -c '(( $1 ))' - @@",
        "bash -s @@ <<'END'\n(( $1 ))\nEND",
        "n=$(echo @@); trap '(( n ))' EXIT",
    ],
)
def test_a_subscript_cannot_reach_arithmetic(assert_stopped, script):
    assert_stopped(script, SUBSCRIPT)


@pytest.mark.parametrize(
    ("script", "values"),
    [
        ("n=$(echo @@); (( n ))", ["1 + a[`touch ran`]"]),
        ("n=$(echo @@); (( n ))", ["a[b[0] + $(touch ran)]"]),
        ("n=$(echo @@); (( n ))", ['a["]"$(touch ran)]']),
        ("n=$(echo -e @@); (( n ))", [r"a\x5b\0044(touch ran)]"]),
        ("n=$(echo -e @@); (( n ))", [r"a[\u0060touch ran\u0060]"]),
        ("echo @@ > f; read n < f; (( n ))", [r"a\[$\(touch ran)]"]),
        ("n=$(echo @@ | xargs); (( n ))", ["a'[$'(touch ran)]"]),
        ("n=$(echo @@@@); (( n ))", ["a[", "$(touch ran)]"]),
        ("n=$(echo @@@@); (( n ))", ["a[$", "(touch ran)]"]),
        ("n=$(echo @@@@); (( n ))", ["a", "[$(touch ran)]"]),
        ("x=@@; n=$(echo @@); (( n ))", [SUBSCRIPT, "x"]),
        ("n=$(printf 'a[%s]' @@); (( n ))", ["$(touch ran)"]),
        ('n=$(echo @@); let "a[$n]"', ["$(touch ran)"]),
        ('x=$(echo @@); declare -a a="$x"', ["($(touch ran))"]),
        ('x=$(echo @@); echo "${x@P}"', ["$(touch ran)"]),
        ('x=$(echo @@); a=(["$x"]=1)', ["$(touch ran)"]),
        ("export @@", [f"RANDOM={SUBSCRIPT}"]),
    ],
)
def test_a_substitution_is_found_however_it_is_put_together(assert_stopped, script, values):
    assert_stopped(script, *values)


@pytest.mark.parametrize(
    "script",
    [
        'eval "$(echo @@)"',
        "echo @@ | sh",
        'x=$(echo @@); eval "$x"',
        'x=$(basename @@); sh -c "$x"',
        "basename @@ | sh",
        'f() { eval "$2"; }; f a @@',
        'f() { echo "$1"; }; f @@ | sh',
        "f() { sh; }; echo @@ | f",
        'retry() { shift; "$@"; }; retry 3 sh -c @@',
        "echo @@ > f; sh f",
        "echo @@ > f; . ./f",
        "echo @@ > f; sh < f",
        "echo @@ > f.sh; cat *.sh | sh",
        "t=./f; echo @@ > $t; chmod +x $t; $t",
        "echo @@ > f; chmod +x f; ./f",
        'echo @@ | tee f; cp f g; eval "$(< g)"',
        't=$(mktemp -p .); echo @@ > "$t"; sh "$t"',
        'save() { echo "$1" > "$2"; }; save @@ f; sh f',
        "{ echo :; echo @@; } > f; sh f",
        "(echo @@) | sh",
        "for i in 1; do echo @@; done | sh",
        "case a in a) echo @@;; esac | sh",
        'echo @@ > f; while read -r x; do eval "$x"; done < f',
        'echo @@ | if true; then read -r x; eval "$x"; fi',
        'exec 4> f; echo @@ >&4; exec 5< f; read -u 5 x; eval "$x"',
        'echo @@ | eval "$(cat)"',
        "echo @@ > >(sh)",
        "echo @@ | . /dev/fd/0",
        'coproc { echo @@; read; }; read x <&${COPROC[0]}; eval "$x"',
        "echo @@ | xargs -I % sh -c %",
        "sh -c 'eval \"$1\"' - @@",
        'export X=@@; eval "$(printenv X)"',
        'x=@@; y=x; eval "${!y}"',
    ],
)
def test_text_cannot_reach_code(assert_stopped, script):
    assert_stopped(script, "touch ran")


def test_one_word_cannot_be_copied_to_where_a_command_starts():
    with pytest.raises(StepError, match="only a number"):
        rendered("echo @@ > f; sh f", "date")


def test_files_named_by_values_are_told_apart(assert_stopped):
    assert_stopped("echo @@ > @@; sh @@", "touch ran", "a.sh", "./a.sh")
    assert "touch ran" in rendered("echo @@ > @@; sh @@", "touch ran", "a.txt", "b.sh")


def test_the_refusal_names_the_value_the_place_and_a_way_out():
    with pytest.raises(StepError) as refusal:
        rendered("n=$(echo @@); [[ $n -gt 1 ]]", SUBSCRIPT)
    assert SUBSCRIPT in refusal.value.message
    assert "a numeric test" in refusal.value.message
    assert "`stdin`" in refusal.value.fix


@pytest.mark.parametrize(
    ("script", "value", "expected"),
    [
        ("seq 3 > @@; n=$(wc -l < @@); [[ $n -gt 1 ]] && echo $n", PATH, "3"),
        ("seq 3 > @@; n=$(tail -1 @@); echo $((n + 1))", PATH, "4"),
        ("n=$(echo @@); echo $((n + 1))", 4, "5"),
        ("f() { (( $1 > 1 )) && echo more; }; f @@", "12", "more"),
        ("n=$(echo @@ | awk 'END { print NR }'); echo $((n + 1))", MARKDOWN, "2"),
        ("n=$(echo @@ | wc -l); for i in 1 2; do echo -n $((i + n)); done", SUBSCRIPT, "23"),
        ("eval \"$(sh -c 'echo A=1')\"; echo @@ > f; echo $A", MARKDOWN, "1"),
        ('export M=@@; x=$(uname); eval "y=$x"; echo ok', MARKDOWN, "ok"),
        ("echo 'echo ok' > job.sh; echo @@ > in.txt; sh job.sh @@ < in.txt", MARKDOWN, "ok"),
        ("echo 'echo ok' > @@; cat @@ | sh; . ./@@", PATH, "ok\nok"),
        ('log() { echo "$1" > f; }; run() { eval "$1"; }; log @@; run "echo ok"', MARKDOWN, "ok"),
        ('f() { sed "s/a/$1/" "$2"; }; echo a > @@; f b @@', PATH, "b"),
        ("x=@@; trap 'echo \"${#x}\"' EXIT", "a; b", "4"),
        ("echo NAME=@@ > vars; . ./vars; echo $NAME", "数据-1.2", "数据-1.2"),
        ("echo echo @@ > f; sh f", -1.5, "-1.5"),
        ('x=$(basename @@); echo a | sed "s/a/$x/"', "in/b.txt", "b.txt"),
        ('echo @@ > f; n=$(grep -nF -- @@ f | wc -l); seq 2 | sed "${n}d"', MARKDOWN, "2"),
    ],
)
def test_ordinary_scripts_take_ordinary_values(bash, script, value, expected):
    done = bash(rendered(script, value))
    assert (done.stdout.strip(), done.stderr) == (expected, "")


@pytest.mark.parametrize(
    "script",
    [
        "grep -c -- @@ f | tee g",
        "source venv/bin/activate; python job.py @@ > out.txt",
        "for ((i = 0; i < @@; i++)); do echo @@; done",
        'eval "$(ssh-agent)"; git commit -m @@',
    ],
)
def test_values_are_not_searched_where_none_can_be_evaluated(script):
    assert not analyse_script(tuple(script.split("@@"))).exposed
