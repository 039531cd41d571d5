"""The built-in tools by name."""

from collections.abc import Callable

from reach_flow.tools.permissions import Grant
from reach_flow.tools.tool import Tool

BUILT_IN: dict[str, Callable[[Grant], Tool]] = {}
