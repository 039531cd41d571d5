"""What a server calls besides `api`."""

from reach_flow.control import browsing, dispatching, submitting, webhooks
from reach_flow.control.inbox import inbox
from reach_flow.control.outline import outline
from reach_flow.workflow.project import Project

__all__ = ["Project", "browsing", "dispatching", "inbox", "outline", "submitting", "webhooks"]
