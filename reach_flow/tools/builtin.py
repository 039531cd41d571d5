"""The built-in tools by name."""

from collections.abc import Callable

from reach_flow.tools.changing_files import append_file, delete_file, edit_file, write_file
from reach_flow.tools.permissions import Grant
from reach_flow.tools.reading_files import list_files, read_file, search_files
from reach_flow.tools.remote import http, sql
from reach_flow.tools.shell import shell
from reach_flow.tools.tool import Tool

BUILT_IN: dict[str, Callable[[Grant], Tool]] = {
    "read_file": read_file,
    "write_file": write_file,
    "edit_file": edit_file,
    "append_file": append_file,
    "delete_file": delete_file,
    "list_files": list_files,
    "search_files": search_files,
    "shell": shell,
    "http": http,
    "sql": sql,
}
