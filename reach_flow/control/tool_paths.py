"""Which parameters of a project's declared tools are paths. Their JSON Schema says only `string`."""

from reach_flow.control.requests import Place
from reach_flow.workflow.inputs import read_inputs
from reach_flow.workflow.settings import settings_from_files


def path_parameters(place: Place) -> dict[str, list[str]]:
    """By the name of the tool. Faults are left to `describe_tools`."""
    settings = settings_from_files(place.project(), [])
    paths = {}
    for name, entry in settings.tools.items():
        keys = entry.node.value if isinstance(entry.node.value, dict) else {}
        parameters = read_inputs(entry.reader, keys.get("parameters"))
        paths[name] = [key for key, spec in parameters.items() if spec.type == "path"]
    return paths
