"""The levels of a folder tree."""

import re
from functools import lru_cache

_SERVER = re.compile(r"(?:[^/]*:)?//[^/]*(?:/(?:sites|teams|personal)(?=/))?|[^/]*:(?=/)", re.IGNORECASE)
_LIBRARIES = ("shared documents", "documents")  # SharePoint puts one of these into every path


def split_server(folder: str) -> tuple[str, list[str]]:
    """Splits a path into its server, site collection or drive, and the folders below that."""
    folder = folder.replace("\\", "/")
    server = found[0] if (found := _SERVER.match(folder)) else ""
    return server, [step for step in folder[len(server) :].split("/") if step]


@lru_cache(maxsize=16384)
def levels(folder: str) -> tuple[str, ...]:
    """Returns the folder, the two above it, its area (the two top folders) and its root (the top one)."""
    if not folder:
        return ("",) * 5
    server, steps = split_server(folder)
    return tuple(
        "/".join([server, *steps[: max(depth, 1)]]) for depth in (*range(len(steps), len(steps) - 3, -1), 2, 1)
    )


def area_of(folder: str) -> str:
    return levels(folder)[3]


@lru_cache(maxsize=16384)
def short_name(folder: str) -> str:
    """Returns the last two meaningful folders of a path, for display."""
    server, steps = split_server(folder)
    return "/".join([step for step in steps if step.lower() not in _LIBRARIES][-2:] or steps) or server or "/"
