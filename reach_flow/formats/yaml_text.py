"""YAML data, read by the workflow's rules and written so that YAML 1.1 readers agree."""

import re

import yaml

from reach_flow.core.errors import StepError, WorkflowError
from reach_flow.core.values import Json
from reach_flow.formats.faults import fault_at
from reach_flow.formats.yaml_tree import load_yaml

# Text that some YAML version reads as a number, a date or a boolean, beyond what PyYAML quotes by itself.
_MISTAKABLE = re.compile(r"[-+.]*[0-9][0-9a-fA-FoxX_:.+-]*|[yYnN]")
_UNICODE_BREAKS = re.compile("[\x85\u2028\u2029]")


def read_yaml(text: str, name: str) -> Json:
    try:
        return load_yaml(text, name)
    except WorkflowError as error:
        fault = error.faults[0]
        if fault.position is None:
            raise StepError(f"{name}: {fault.message}", fix=fault.fix) from None
        raise fault_at(fault.position, fault.message, fault.fix) from None


def write_yaml(data: Json) -> str:
    """Text that spells a YAML list or mapping is kept as it is, with its comments."""
    if isinstance(data, str) and _spells_collection(data):
        return data.removesuffix("\n") + "\n"
    text = yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=2**30)
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text


def _spells_collection(text: str) -> bool:
    try:
        events = list(yaml.parse(text, yaml.CBaseLoader))
    except yaml.YAMLError:
        # One line is a sentence with a stray colon; more lines are a broken document, and this says where.
        if "\n" in text.strip():
            read_yaml(text, "`data`")
        return False
    return any(isinstance(event, yaml.CollectionStartEvent) for event in events)


# Not the C emitter, which escapes emoji and the rarer Chinese characters.
class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Json) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        if _MISTAKABLE.fullmatch(text) or _UNICODE_BREAKS.search(text):
            style = '"'
        elif "\n" in text:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
