import re
import shlex

JOB = """
    steps:
      - id: send
        for_each: [a, "it's b", c, d, e]
        once: true
        run: "echo {{ item }} {{ 1 if item in CHANGED else 0 }} >> log"
"""


def test_the_advice_for_a_changed_item_repeats_only_that_item(project):
    project.flow(JOB.replace("in CHANGED", "in []"))
    project.run()
    project.flow(JOB.replace("in CHANGED", "| length > 1"))
    project.run()
    assert "--rerun send repeats all of its items" in project.stderr
    project.run(*shlex.split(re.search("To repeat it add (.*?);", project.stderr)[1]))
    assert project.lines()[5:] == ["it's b 1"]


def test_many_changed_items_are_counted(project):
    project.flow(JOB.replace("in CHANGED", "in []"))
    project.run()
    project.flow(JOB.replace("in CHANGED", "!= 'a'"))
    project.run()
    assert "--rerun 'send[c]' --rerun 'send[d]' (and 1 more)" in project.stderr
