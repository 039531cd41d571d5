"""The stated limits. Input past one is refused quickly, by name."""

from reach_flow.core.errors import StepError
from reach_flow.core.units import format_size

WORKFLOW_BYTES = 10_000_000
NESTING = 32
NODES = 1_000_000
ITEMS = 5_000_000
OUTPUT_BYTES = 256 * 2**20


def output_too_large(max_output: int, what: str = "the output") -> StepError:
    return StepError(
        f"{what} is larger than the limit of {format_size(max_output)}",
        fix="raise the step's `max_output`, or keep the data in a file and pass its path",
        permanent=True,
    )
