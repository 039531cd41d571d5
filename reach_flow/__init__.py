"""A durable workflow engine: run the same command again, and it does only what is left."""

# Every command and Python worker imports this file, so it loads nothing until a name is used.
lazy from reach_flow.control.requests import RunResult
lazy from reach_flow.core.errors import NotFound, ReachFlowError, SessionBusy, StoreError, UsageError
lazy from reach_flow.library.langchain import as_langchain_tool
lazy from reach_flow.library.runs import aresume, arun, plan, resume, run, validate
lazy from reach_flow.library.sessions import (
    approve,
    cancel,
    fork,
    logs,
    output,
    reject,
    resolve,
    sessions,
    show,
    usage,
)
lazy from reach_flow.tools.decorator import tool

__all__ = [
    "NotFound",
    "ReachFlowError",
    "RunResult",
    "SessionBusy",
    "StoreError",
    "UsageError",
    "approve",
    "aresume",
    "arun",
    "as_langchain_tool",
    "cancel",
    "fork",
    "logs",
    "output",
    "plan",
    "reject",
    "resolve",
    "resume",
    "run",
    "sessions",
    "show",
    "tool",
    "usage",
    "validate",
]
