"""Passing values to a shell as data.

`scanner` finds a script's commands and how each value is quoted, `hazards` marks the places where a value
would be evaluated, and `rendering` writes a variable reference into each of the others. Text is never
pasted into a script, so a misread quote cannot turn it into code.

A value can also get to such a place through a file, a function or a command's output. `wiring` and `routes`
find where it may, and `exposure` then refuses the values that `payloads` says could be code there.

`surprises` warns where staying data is probably not what the writer meant.
"""
