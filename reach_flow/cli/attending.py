"""Attends to runs on behalf of a terminal: signals in, progress and the result out."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reach_flow import api
from reach_flow.cli.options import Options
from reach_flow.cli.printing import print_json, print_output, report_error
from reach_flow.cli.progress import Progress
from reach_flow.core.errors import SessionBusy, SessionCancelled

type Complete = Callable[[api.RunRequest], api.RunRequest]
_STATUS_OF_ERROR: dict[type, str] = {SessionBusy: "running", SessionCancelled: "cancelled"}
_EXIT_CODES = {"succeeded": 0, "failed": 1, "waiting": 3, "cancelled": 128 + signal.SIGTERM}


def attend(
    options: Options,
    requests: list[dict[str, Any]],
    complete: Complete = lambda request: request,
    as_list: bool = False,
    streams: bool = False,
) -> int:
    """`complete` finds the workflow of a request that has none. Returns the first exit code that is not 0."""
    outcomes = asyncio.run(_attend_all(options, requests, complete, streams))
    if options.json:
        results = [result for result, _ in outcomes]
        print_json(results if as_list else results[0])
    codes = [code for _, code in outcomes if code]
    return max(codes) if codes and max(codes) > 128 else codes[0] if codes else 0


async def _attend_all(
    options: Options, requests: list[dict[str, Any]], complete: Complete, streams: bool
) -> list[tuple[api.RunResult, int]]:
    stopper, outcomes = api.Stopper(), []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under `nohup`, a hang-up is meant to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stopper.stop, number)
    for settings in requests:
        if not stopper.signal_number:
            outcomes.append(
                await _attend(
                    options, request_from(settings | {"streams": streams}, options), complete, stopper
                )
            )
    return outcomes


def request_from(settings: dict[str, Any], options: Options) -> api.RunRequest:
    flags = {name: value for name, value in settings.items() if name in api.Flags.__struct_fields__}
    others = {name: value for name, value in settings.items() if name not in flags}
    return api.RunRequest(**{"workflow": Path(), **others}, place=options.place, flags=api.Flags(**flags))


async def _attend(
    options: Options, request: api.RunRequest, complete: Complete, stopper: api.Stopper
) -> tuple[api.RunResult, int]:
    if (workflow := request.workflow) != Path():
        options.find_root = lambda: api.root_if_elsewhere(workflow, options.place)
    progress = Progress(options, live=sys.stderr.isatty() and not options.quiet, streams=request.streams)
    has_person = request.flags.step or (os.isatty(0) and _is_in_foreground())
    try:
        with progress:
            request = complete(request)
            result = await api.run_session(
                request, progress.hear, stopper, progress.ask if has_person else None
            )
    except Exception as error:
        known = report_error(error, options)
        status = _STATUS_OF_ERROR.get(type(known), "interrupted" if progress.session else "failed")
        return api.RunResult(
            progress.session or request.session, status, error=known.message
        ), known.exit_code
    if progress.session is None:
        # No tick was due, and cron would mail any word of it.
        return result, 0
    has_output = result.status == "succeeded" or result.output is not None
    if has_output and not options.json and not progress.has_streamed(result.output):
        print_output(result.output)
    return result, _EXIT_CODES.get(result.status, 128 + stopper.signal_number if stopper.signal_number else 0)


def _is_in_foreground() -> bool:
    """A job in the background would be stopped for reading, and one whose stderr is a file asks unseen."""
    try:
        return sys.stderr.isatty() and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return sys.stderr.isatty()
