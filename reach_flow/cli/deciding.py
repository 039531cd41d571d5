"""`approve`, `reject`, `resolve`, `cancel` and `fork`."""

import shlex
from collections.abc import Callable
from typing import Any

import click
lazy from msgspec import UNSET, DecodeError

from reach_flow.cli.completion import session_names, step_names
from reach_flow.cli.options import Options, pairs, with_options
lazy from reach_flow import api
lazy from reach_flow.api import Decision
lazy from reach_flow.cli.printing import print_json, say
lazy from reach_flow.core.values import decode


def _who_and_why[F: Callable[..., Any]](function: F) -> F:
    function = click.option("--by", metavar="NAME", help="Who decided, instead of your user name.")(function)
    return click.option("-m", "--comment", metavar="TEXT", help="Kept with the decision.")(function)


def _decision(verb: str, by: str | None, comment: str | None) -> Any:
    return Decision.made(verb, by, comment)


def _report(
    options: Options, session: str, result: dict[str, Any], lines: list[str], goes_on: bool = True
) -> None:
    if options.json:
        print_json({"session": session, **result})
    if not options.quiet:
        for line in lines[:20] + [f"and {len(lines) - 20:,} more"] * (len(lines) > 20):
            say(line)
        if goes_on:
            say(f"next: {options.command('resume', session)}")


def _decide(options: Options, session: str, step: str, decision: Any, inputs: dict[str, str]) -> None:
    with api.read_session(options.place, session) as reader:
        decided = api.decide(reader, step, decision, inputs)
    done = "approved" if decision.verb == "approve" else "rejected"
    _report(
        options,
        session,
        {"decided": decided},
        [f"{done} {each['step']}: {each['message']}" for each in decided],
    )


@click.command()
@click.argument("session", shell_complete=session_names)
@click.argument("step", default="", metavar="[STEP]", shell_complete=step_names)
@click.option(
    "-i",
    "--input",
    "inputs",
    metavar="NAME=VALUE",
    multiple=True,
    callback=pairs,
    help="A value that it asks for.",
)
@_who_and_why
@with_options
def approve(options: Options, session: str, step: str, inputs: dict[str, str], **who: Any) -> None:
    """Say yes to an approval, or to all that wait in a loop.

    \b
    reach-flow approve refunds check -i amount=20 -m "agreed by phone"
    """
    _decide(options, session, step, _decision("approve", **who), inputs)


@click.command()
@click.argument("session", shell_complete=session_names)
@click.argument("step", default="", metavar="[STEP]", shell_complete=step_names)
@_who_and_why
@with_options
def reject(options: Options, session: str, step: str, **who: Any) -> None:
    """Say no to an approval, which fails its step.

    \b
    reach-flow reject refunds check -m "too much"
    """
    _decide(options, session, step, _decision("reject", **who), {})


@click.command()
@click.argument("session", shell_complete=session_names)
@click.argument("step", shell_complete=step_names)
@click.option("--done", is_flag=True, help="It happened, or is to count as finished.")
@click.option("--output", metavar="JSON", help="Its output, with --done.")
@click.option("--retry", is_flag=True, help="It did not happen: run it.")
@click.option("--skip", is_flag=True, help="Go on without it.")
@_who_and_why
@with_options
def resolve(
    options: Options,
    session: str,
    step: str,
    output: str | None,
    by: str | None,
    comment: str | None,
    **verbs: bool,
) -> None:
    """Settle an effect whose outcome is unknown, or set a result by hand.

    STEP is a step, an item, or a loop for all of its unknown (or else failed) items.

    \b
    reach-flow resolve refunds 'pay[T-17]' --done --output '{"id": "re_1"}'
    """
    chosen = [verb for verb in verbs if verbs[verb]]
    if len(chosen) != 1 or (output is not None and chosen != ["done"]):
        raise click.UsageError("give one of --done [--output JSON], --retry and --skip")
    try:
        value = UNSET if output is None else decode(output)
    except DecodeError, UnicodeError:
        example = shlex.quote(f'"{output}"')
        raise click.BadParameter(
            f"this is not JSON; text needs its own quotes, as in {example}", param_hint="--output"
        ) from None
    with api.read_session(options.place, session) as reader:
        resolved = api.resolve(reader, step, _decision(chosen[0], by, comment), value)
    _report(
        options,
        session,
        {"resolved": resolved, "as": chosen[0]},
        [f"{each}: {chosen[0]}" for each in resolved],
    )


@click.command()
@click.argument("session", shell_complete=session_names)
@_who_and_why
@with_options
def cancel(options: Options, session: str, **who: Any) -> None:
    """Stop a session's run, if it has one, and keep `run` from continuing it.

    \b
    reach-flow cancel refunds
    """
    with api.read_session(options.place, session) as reader:
        status = api.cancel(reader, _decision("cancel", **who))
    line = "cancelled" if status == "cancelled" else "nothing to cancel: it has succeeded"
    _report(options, session, {"status": status}, [f"session {session}: {line}"], goes_on=False)


@click.command()
@click.argument("session", shell_complete=session_names)
@click.argument("new")
@with_options
def fork(options: Options, session: str, new: str) -> None:
    """Copy a session, to try a change without losing its results.

    \b
    reach-flow fork tickets tickets-new-prompt
    """
    with api.read_session(options.place, session) as reader:
        api.fork(reader, new)
    _report(options, new, {"from": session}, [f"session {new}: a copy of {session}"])


COMMANDS = (approve, reject, resolve, cancel, fork)
