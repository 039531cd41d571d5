"""Completion in bash, which splits words at `@`, `:` and `=`, and so tears the id of a tick apart."""

import os
import re
import shlex

from click.shell_completion import BashComplete, CompletionItem, split_arg_string

_SOURCE = """\
%(complete_func)s() {
    local entry
    while IFS= read -r entry; do
        case $entry in
            dir,*) compopt -o dirnames ;;
            file,*) compopt -o default ;;
            plain,*) COMPREPLY+=("${entry#*,}") ;;
        esac
    done < <(_TYPED="${COMP_LINE:0:COMP_POINT}" _REPLACED="$2" %(complete_var)s=bash_complete "$1")
}
complete -o nosort -F %(complete_func)s %(prog_name)s
"""
_CURSOR = "\0"


class WholeWords(BashComplete):
    """Reads the line as it was typed, and offers only the end of the word, which is what bash replaces."""

    source_template = _SOURCE

    def get_completion_args(self) -> tuple[list[str], str]:
        if "_TYPED" not in os.environ:
            # Click's own script, which a user may have saved.
            return super().get_completion_args()
        words = split_arg_string(os.environ["_TYPED"] + _CURSOR)
        return words[1:-1], words[-1].removesuffix(_CURSOR)

    def format_completion(self, item: CompletionItem) -> str:
        if "_TYPED" not in os.environ:
            return super().format_completion(item)
        word, replaced = self.get_completion_args()[1], os.environ["_REPLACED"]
        if word.startswith("-") and "=" in word:
            word = word.partition("=")[2]
        if _ends_in_quotes(os.environ["_TYPED"]):
            return f"{item.type},{item.value[len(word) - len(replaced) :]}"
        rest = item.value[len(word) - len("".join(split_arg_string(replaced))) :]
        return f"{item.type}," + re.sub(r"([^\w@%+=:,./-])", r"\\\1", rest)


def _ends_in_quotes(line: str) -> bool:
    try:
        shlex.split(line)
    except ValueError:
        return True
    return False
