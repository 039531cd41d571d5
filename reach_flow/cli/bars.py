"""Live bars for the steps that are under way."""

from collections.abc import Mapping

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from reach_flow.cli.activity import Activity
from reach_flow.cli.printing import harmless

_MOST_BARS = 12


class Bars:
    def __init__(self) -> None:
        console = Console(stderr=True, highlight=False)
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._lines: list[str] = []
        self._live.start()
        # After `kill -9` nobody would bring a hidden cursor back.
        console.show_cursor(True)

    def say(self, text: str) -> None:
        """Printed with the next frame: redrawing the bars for every line would slow quick steps down."""
        self._lines.append(text)

    def show(self, active: Mapping[str, Activity]) -> None:
        table = Table.grid(padding=(0, 2))
        for address, activity in list(active.items())[:_MOST_BARS]:
            items = activity.items
            bar = ProgressBar(items.total if items else None, items.done if items else 0, width=24)
            table.add_row(Text(harmless(address), "bold"), bar, Text(activity.describe()))
        self._live.update(table)
        if self._lines:
            self._live.console.print(Text(harmless("\n".join(self._lines))), soft_wrap=True)
            self._lines.clear()
        self._live.refresh()

    def close(self) -> None:
        self.show({})
        self._live.stop()
