"""Values that look meant for the shell to expand get advice, and their neighbours do not."""

import pytest

from reach_flow.templates.shell.hazards import analyse_script
from reach_flow.templates.shell.surprises import surprises


def advice(script, value):
    return " ".join(surprises(analyse_script(tuple(script.split("@@"))), [value]))


@pytest.mark.parametrize(
    ("script", "value", "words"),
    [
        ("mkdir -p @@/new", "~/backup", "home folder"),
        ('D="@@"; mkdir -p "$D"', "~/backup", "home folder"),
        ("tool --out=@@", "~/backup", "home folder"),
        ("date > @@", "~/log", "home folder"),
        ("for x in @@; do :; done", "a\nb", "one word"),
        ("for x in data/@@; do :; done", "*.csv", "`files` step"),
        ("rm -f @@", "logs/*.log", "`files` step"),
        ("[[ a == @@ ]]", "a*", "matches only itself"),
        ("[[ a =~ @@ ]]", "^a+$", "re="),
        ("ls $@@", "data", "keeps its `$`"),
    ],
)
def test_advice_is_given(script, value, words):
    assert words in advice(script, value)


@pytest.mark.parametrize(
    ("script", "value"),
    [
        ("scp a host:@@", "~/backup"),
        ("echo @@", "~/backup"),
        ('for x in "@@"; do :; done', "a b"),
        ("for x in a @@; do :; done", "b c"),
        ("for x in @@; do :; done", ["a b", "*"]),
        ("find . -name @@", "*.csv"),
        ('[[ a =~ "@@" ]]', "a+"),
        ("[[ a =~ ^@@[0-9] ]]", "a+"),
        ("[[ @@ == a ]]", "a*"),
        ('echo "costs $@@"', "1.50"),
        ('echo "\\$@@"', "HOME"),
    ],
)
def test_no_advice_is_given(script, value):
    assert advice(script, value) == ""
