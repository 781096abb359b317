"""Finds fields in a record, whether its keys are nested, dotted or both, and its values single or in arrays."""

from collections.abc import Iterable
from typing import Any

from docportrait.text.limits import TEXT_LIMIT
from docportrait.text.unicode import valid_unicode

VALUE_LIMIT = 2048  # characters of any value but the text
MOST_VALUES = 1000
BLANK = frozenset(("", "-", "00000000-0000-0000-0000-000000000000"))

type Values = dict[str, tuple[str, ...]]  # a field is present only if it has a value
# What a key leads to: the field that ends there, if any; its limit; and the keys that may follow.
type _Keys = dict[str, tuple[str, int, "_Keys"]]


class Picker:
    def __init__(self, fields: Iterable[str], text_fields: Iterable[str] = ()) -> None:
        limits = dict.fromkeys(fields, VALUE_LIMIT) | dict.fromkeys(text_fields, TEXT_LIMIT)
        self.fields = sorted(limits)
        below: dict[str, _Keys] = {"": {}}
        for field in limits:
            parts = field.split(".")
            for end in range(1, len(parts) + 1):
                reached = ".".join(parts[:end])
                step = (
                    reached if reached in limits else "",
                    limits.get(reached, 0),
                    below.setdefault(f"{reached}.", {}),
                )
                for start in range(end):
                    below["".join(f"{part}." for part in parts[:start])][".".join(parts[start:end])] = step
        self._keys = below[""]

    def pick(self, record: dict[str, Any]) -> Values:
        found: Values = {}
        _walk(record, self._keys, found)
        return found


def as_text(parts: Iterable[str]) -> str | None:
    text = "\n".join(parts)[:TEXT_LIMIT]
    return None if not text or text.isspace() else text


def _walk(node: dict[str, Any], keys: _Keys, found: Values) -> None:
    for key, value in node.items():
        if step := keys.get(key):
            field, limit, below = step
            if type(value) is dict:
                _walk(value, below, found)
            elif type(value) is str and value.isascii() and field and field not in found:  # the common case, inline
                if value.strip() not in BLANK:
                    found[field] = (value[:limit],)
            else:
                for each in value[:MOST_VALUES] if type(value) is list else (value,):
                    if type(each) is dict:
                        _walk(each, below, found)
                    elif field and (string := _string(each, limit)).strip() not in BLANK:
                        found[field] = (*found.get(field, ())[: MOST_VALUES - 1], string)


def _string(value: object, limit: int) -> str:
    if isinstance(value, str):
        return valid_unicode(value[:limit])
    if type(value) is int:
        return str(value)
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return ""
