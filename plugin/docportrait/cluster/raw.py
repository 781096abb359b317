"""Pages whose records stay JSON text until they are read.

An update rewrites each decimal of a record as a 64-bit float, and only the text shows whether that loses digits. It is
also faster to parse one record at a time, since its objects are then used and freed while in the processor's cache.
"""

import re
from decimal import Decimal
from typing import Any, TypedDict

import msgspec

from docportrait.cluster import engines


class _Hit(TypedDict, total=False):
    _index: str
    _id: str
    _routing: str
    _seq_no: int
    _primary_term: int
    _source: msgspec.Raw
    fields: dict[str, list[str]]
    sort: list[int]


class _Hits(TypedDict, total=False):
    total: Any
    hits: list[_Hit]


class _Page(TypedDict, total=False):
    timed_out: bool
    _shards: Any
    _scroll_id: str
    hits: _Hits


def _exact_float(text: str) -> float:
    value = float(text)
    if text != repr(value) and Decimal(text) != Decimal(repr(value)):
        raise ValueError(text)
    return value


_DECODER, _PAGES = msgspec.json.Decoder(float_hook=_exact_float), msgspec.json.Decoder(_Page)
_OURS = re.compile(rb'"docportrait"')


def parse_page(answer: bytes) -> Any:
    """Parses a search's answer but for the records. Read those with `source_of`."""
    try:
        return _PAGES.decode(answer)
    except RecursionError, msgspec.DecodeError:
        return engines.parse(answer)


def source_of(hit: dict[str, Any]) -> Any:
    """Returns any hit's record. Marks the hit `_exact` if its text shows that an update would round nothing."""
    source = hit.get("_source", {})
    if type(source) is not msgspec.Raw:
        return source
    if (record := parse_exactly(source)) is None:
        return engines.parse(bytes(source))
    hit["_exact"] = True
    return record


def in_place(hit: dict[str, Any]) -> dict[str, Any]:
    """Returns the result on a record, which may be another deployment's."""
    result: dict[str, Any] | None = hit.get("_result")
    if result is None:
        source = hit.get("_source")
        found = None if type(source) is msgspec.Raw and not _OURS.search(source) else source_of(hit).get("docportrait")
        result = hit["_result"] = found if isinstance(found, dict) else {}
    return result


def drop_source(hit: dict[str, Any]) -> None:
    """Frees a hit's record. `in_place` still gives its result."""
    in_place(hit)
    hit.pop("_source", None)


def parse_exactly(body: bytes | msgspec.Raw) -> Any:
    """None if that would round a decimal, or if the JSON is more than msgspec takes."""
    try:
        return _DECODER.decode(body)
    except ValueError, ArithmeticError, RecursionError, msgspec.DecodeError:
        return None


def without_surrogates(body: bytes) -> bytes:
    """The same numbers in JSON that msgspec takes: it refuses half of a surrogate pair."""
    return re.sub(rb"\\u[dD]", rb"\\u0", body)
