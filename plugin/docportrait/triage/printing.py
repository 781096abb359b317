"""Text and tables for a terminal. Names come from logs that anybody can write to, so nothing in them is obeyed."""

import unicodedata
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_PIPE_WIDTH = 120


def plain(text: str) -> str:
    """Spells out control characters, and those that hide or reorder text."""
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in hidden else char for char in text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Sequence[str]]], unbroken: str) -> None:
    """Each cell is a list of lines. The `unbroken` column holds ids, which have to survive being copied."""
    table = Table(box=box.HORIZONTALS, show_lines=True, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold", no_wrap=heading == unbroken)
    for row in rows:
        table.add_row(*(Text("\n".join(map(plain, cell))) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else _PIPE_WIDTH
    console.print(table)
