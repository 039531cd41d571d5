"""`timeout`, `retry` and the checks on an output, for plain steps and groups alike."""

import asyncio
from collections.abc import Awaitable, Callable

lazy import tenacity
lazy from tenacity import RetryCallState

from reach_flow.core.errors import StepError, Stopped
from reach_flow.core.events import Retrying
from reach_flow.core.settings import Retry
from reach_flow.core.units import format_duration
from reach_flow.core.values import Json, brief
from reach_flow.engine.visit import Visit
from reach_flow.workflow.definition import OutputRules, render
lazy from reach_flow.formats.parse import parse_output


async def within[T](deadline: asyncio.Timeout, seconds: float, work: Awaitable[T]) -> T:
    try:
        async with deadline:
            return await work
    except TimeoutError:
        if not deadline.expired():
            raise
        raise StepError(
            f"timed out after {format_duration(seconds)}", fix="raise `timeout`", transient=True
        ) from None


def checked_output(visit: Visit, rules: OutputRules, output: Json) -> Json:
    if rules.parse is not None:
        output = parse_output(output, rules.parse)
    if rules.checker and (mismatch := rules.checker.mismatch(output)):
        raise StepError(f"the output does not fit `output_schema`: {mismatch}")
    if rules.fail_if is not None and render(rules.fail_if, visit.scope | {"output": output}):
        shown = brief(visit.run.secrets.hide(output), 300)
        raise StepError(
            f"`fail_if` is true ({rules.fingerprint['`fail_if`']}) for the output {shown}", happened=False
        )
    return output


async def retried[T](visit: Visit, first_error: StepError, attempt: Callable[[], Awaitable[T]]) -> T:
    """The further attempts after a first that failed. Work that succeeds at once never pays for tenacity."""
    retry = visit.policy.retry
    if retry is None or visit.run.plan or not _is_worth_retrying(retry, first_error):
        raise first_error
    backoff = tenacity.wait_exponential(retry.delay, max(retry.max_delay, retry.delay), retry.backoff)

    def wait(state: RetryCallState) -> float:
        return max(backoff(state), _error_of(state).retry_after or 0)

    def announce(state: RetryCallState) -> None:
        run, seconds = visit.run, state.upcoming_sleep
        # tenacity's state is a cycle, and would keep the attempt's frames with all their data.
        message = run.secrets.mask(_error_of(state).with_traceback(None).message)
        run.journal.log(visit.address, "engine", f"attempt {state.attempt_number} failed: {message}")
        run.emit(Retrying(visit.address, message, state.attempt_number, seconds))

    retrying = tenacity.AsyncRetrying(
        sleep=visit.run.sleep,
        stop=tenacity.stop_after_attempt(retry.max_attempts),
        wait=wait,
        retry=tenacity.retry_if_exception(lambda error: _is_worth_retrying(retry, error)),
        before_sleep=announce,
        reraise=True,
    )
    async for trial in retrying:
        with trial:
            if trial.retry_state.attempt_number == 1:
                raise first_error
            if visit.run.stopping.is_set():
                raise Stopped
            return await attempt()
    raise AssertionError("tenacity raises the last error")


def _is_worth_retrying(retry: Retry, error: BaseException) -> bool:
    return (
        isinstance(error, StepError) and not error.permanent and (error.transient or not retry.transient_only)
    )


def _error_of(state: RetryCallState) -> StepError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, StepError)
    return error
