"""Which outcomes of a call are failures, which of those may pass, and what to tell the user."""

import re

from reach_flow.core.errors import StepError
from reach_flow.core.names import counted
from reach_flow.core.settings import ModelEntry
from reach_flow.models.chat import NotACompletion, Rejected, Reply, Request, TransportError, Unreachable
from reach_flow.models.wire import one_line

_CHECK_ADDRESS = "check the model's name and `api_base`, which for most servers ends in /v1"
_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|input token count.*exceeds"
    r"|maximum (prompt|model) length|range of input length|request[ _]too[ _]large"
    r"|exceeded model token limit",
    re.IGNORECASE,
)
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource", "malformed_function_call")
_NO_CREDIT = re.compile(
    r"insufficient_quota|exceeded_current_quota_error|credit balance is too low"
    r"|insufficient[ _](balance|credits?|funds)|billing_hard_limit_reached|\barrearage\b",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(
    r"(invalid|incorrect|expired|revoked|missing)[ _](x-)?api[ _-]?key"
    r"|api[ _-]?key[ _](is |has |was )?(been )?"
    r"(not valid|invalid|expired|revoked|disabled|reported as leaked)",
    re.IGNORECASE,
)
# In a 400 these could be about a key of the request's JSON.
_BAD_CREDENTIAL = re.compile(
    r"(invalid|incorrect|expired|revoked|bad)[ _](access[ _]|auth\w*[ _])?(key|token|credentials?)\b"
    r"|\b(key|token) (is |has )?(not valid|invalid|expired|revoked)",
    re.IGNORECASE,
)


class CannotAnswer(StepError):
    """This model gave no answer, but another might."""


def is_overflow(error: Rejected) -> bool:
    return error.status == 413 or _OVERFLOW.search(f"{error.code} {error}") is not None


def _is_out_of_credit(error: Rejected) -> bool:
    return error.status == 402 or _NO_CREDIT.search(f"{error.code} {error}") is not None


def _is_bad_key(error: Rejected) -> bool:
    """A 403 alone may refuse just this request, as moderation does."""
    said = f"{error.code} {error}"
    return error.status == 401 or bool(
        _BAD_KEY.search(said) or (error.status == 403 and _BAD_CREDENTIAL.search(said))
    )


def is_rate_limit(error: Rejected) -> bool:
    return error.status == 429 and not _is_out_of_credit(error) and not is_overflow(error)


def explain(error: TransportError, model: ModelEntry) -> StepError:
    who = _describe(model)
    if isinstance(error, Rejected):
        return _explain_rejection(error, model)
    if isinstance(error, Unreachable):
        fix = "check that the server is up and that `api_base` is right" if model.api_base else ""
        return CannotAnswer(f"no reply from {who}: {error}", fix=fix, transient=True)
    if isinstance(error, NotACompletion):
        message = f"the reply from {who} is not a chat completion"
        return CannotAnswer(message, detail=str(error), fix=_CHECK_ADDRESS, permanent=True)
    return CannotAnswer(f"cannot call {who}: {error}", fatal=True)


def _explain_rejection(error: Rejected, model: ModelEntry) -> StepError:
    message = f"{_describe(model)} answered HTTP {error.status}: {error}".removesuffix(": ")
    if _is_out_of_credit(error):
        return CannotAnswer(message, fix="add credit to the account, or use another model", fatal=True)
    if is_overflow(error):
        fix = (
            "the request is too long for this model: split the text, as in "
            '`for_each: "{{ text | chunks(8000) }}"`, or set a lower `max_tokens`'
        )
        return CannotAnswer(message, fix=fix, permanent=True)
    if error.status in (408, 429) or error.status >= 500:
        fix = "lower `max_concurrent`, or give the model a `rate_limit`" if error.status == 429 else ""
        return CannotAnswer(message, fix=fix, transient=True, retry_after=error.retry_after)
    fix = ""
    if error.status == 403 or _is_bad_key(error):
        variable = model.api_key_env or error.key_variable
        if variable:
            message += f" (its key comes from {variable})"
            fix = f"set {variable} to a key that may use this model, in the environment or the project's .env"
        else:
            fix = "name the variable that holds the key with `api_key_env`, in the model's entry of `models`"
    elif error.status in (404, 405) or error.status < 400:
        fix = _CHECK_ADDRESS if model.api_base else "check the model's name"
    return CannotAnswer(message, fix=fix, permanent=True, fatal=_is_bad_key(error))


def check_reply(reply: Reply, request: Request) -> None:
    """Refuse anything short of a whole answer. A step's own `retry` may still get one."""
    fix = ""
    if reply.is_cut_off:
        fault = (
            f"was cut off after {counted(reply.output_tokens, 'token')}, at its `max_tokens` or context size"
        )
        limit = request.max_tokens
        fix = f"raise `max_tokens` (now {limit})" if limit else "set a higher `max_tokens`"
        fix += ", or ask for less"
    elif reply.refusal or reply.finish_reason in ("content_filter", "refusal"):
        fault = "refused to answer: " + one_line(reply.refusal or "the provider's filter stopped it")
    elif reply.finish_reason.lower() in _BROKEN_OFF:
        message = f"{_describe(request.model)} broke off its reply ({reply.finish_reason})"
        raise CannotAnswer(message, transient=True)
    elif not reply.tool_calls and (not reply.text or reply.text.isspace()):
        fault = "gave an empty reply"
    else:
        return
    raise StepError(f"{_describe(request.model)} {fault}", fix=fix)


def _describe(model: ModelEntry) -> str:
    if not model.api_base:
        return model.model
    # A password or a token can hide before the host or in the query.
    address = re.sub(r"(?<=//)[^/]*@|\?.*", "", model.api_base)
    return f"{model.model} at {address}"
