"""Why a call failed, in the user's terms."""

import os
import sys
lazy from difflib import get_close_matches
lazy from traceback import TracebackException

_OUR_FILES = (os.path.dirname(__file__) + os.sep, "<frozen importlib")
_LONGEST_MESSAGE = 2000


class CallFailure(Exception):
    """A fault that we found ourselves, and that another attempt would meet again."""

    def __init__(self, message: str, fix: str, *, permanent: bool = True) -> None:
        self.message = message
        self.fix = fix
        self.permanent = permanent


def describe(error: BaseException, function: str) -> tuple[str, str, str, bool]:
    """The message, the fix, the detail, and whether the failure is permanent."""
    if isinstance(error, CallFailure):
        return _printable(error.message), _printable(error.fix), "", error.permanent
    message, fix = f"{function} raised {type(error).__name__}", ""
    try:
        if isinstance(error, SystemExit):
            message = f"{function} called sys.exit({'' if error.code is None else repr(error.code)})"
            fix = "return a value to succeed, or raise an exception to fail"
        elif text := str(error):
            message += f": {text}"
        if isinstance(error, ModuleNotFoundError):
            fix = f"put the module in the project, or install it for {sys.executable}"
        detail = _users_traceback(error)
    except Exception:
        # A broken `__str__`, or a project file that hides a module which `traceback` needs.
        detail = ""
    return _printable(message[:_LONGEST_MESSAGE]), fix, _printable(detail), False


def nearest(name: str, choices: list[str]) -> str | None:
    return next(iter(get_close_matches(name, choices, 1)), None)


def _users_traceback(error: BaseException) -> str:
    report = TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OUR_FILES)]
    return "".join(report.format()).rstrip()


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
