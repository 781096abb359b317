"""The data types of analysed text: one document's terms, and many documents as sparse rows."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import xxhash
from msgspec import Struct
from numba import njit
from numpy.typing import NDArray

Ids = NDArray[np.uint32]
Floats = NDArray[np.float32]
Offsets = NDArray[np.int64]

MAX_COUNT = np.iinfo(np.uint16).max
FIRST_CODE = 2**32 - 2**24


class Terms(Struct, frozen=True, array_like=True, gc=False):
    ids: Ids  # sorted and distinct
    counts: NDArray[np.uint16]


class Rows(NamedTuple):
    """Row j holds `ids[starts[j]:starts[j + 1]]`, sorted, with their counts or weights in `values`."""

    starts: Offsets
    ids: Ids
    values: Floats

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def take(self, which: Offsets) -> Rows:
        return Rows(*_take(self.starts, self.ids, self.values, which))


def distinct_objects[T](items: Sequence[T]) -> tuple[list[T], Offsets]:
    """Returns each object once, and every item's position among them, so that work on one need not be repeated."""
    firsts, which = distinct_keys(map(id, items))
    return [items[n] for n in firsts], which


def distinct_keys(keys: Iterable[Hashable]) -> tuple[list[int], Offsets]:
    """Returns where each key first occurs, and every key's position among those."""
    firsts: dict[Hashable, int] = {}
    found = np.fromiter(map(firsts.setdefault, keys, count()), np.int64)
    positions = np.cumsum(found == np.arange(len(found))) - 1
    return list(firsts.values()), positions[found]


def grouped[T](items: Sequence[T]) -> Iterator[tuple[T, Offsets]]:
    """Yields each object once, with the positions at which it occurs."""
    distinct, which = distinct_objects(items)
    order, ends = np.argsort(which, kind="stable"), np.bincount(which).cumsum().tolist()
    return zip(distinct, (order[start:end] for start, end in pairwise([0, *ends])), strict=True)


def term_id(term: str, code: bool = False) -> int:
    """Hashes a term, identically in every process. Never returns 0, which means a word that is not a term.

    Codes have the ids from FIRST_CODE up, so that a model can keep them from display without knowing their spelling.
    """
    digest = xxhash.xxh3_64_intdigest(term.encode(errors="replace")) & 0xFFFFFFFF
    return digest | FIRST_CODE if code else digest % FIRST_CODE or 1


def stack(documents: Sequence[Terms]) -> Rows:
    starts = np.array([0, *[len(document.ids) for document in documents]], np.int64).cumsum()
    ids = np.concatenate([np.empty(0, np.uint32), *[document.ids for document in documents]])
    counts = np.concatenate([np.empty(0, np.uint16), *[document.counts for document in documents]])
    return Rows(starts, ids, counts.astype(np.float32))


def tally(ids: Ids, lengths: Offsets) -> list[Terms]:
    """Counts the terms of documents that lie end to end in `ids`, with one sort for all of them."""
    keys = _keys(ids, lengths)
    keys.sort()  # numpy's sort is several times faster than numba's
    starts, distinct, counts = _count_runs(keys, len(lengths))
    return [Terms(distinct[a:b], counts[a:b]) for a, b in pairwise(starts.tolist())]


@njit(cache=True, nogil=True)
def _keys(ids: Ids, lengths: Offsets) -> Offsets:
    """Packs the document into the upper half of a key and the term into the lower, for each id that is not 0."""
    keys = np.empty(len(ids), np.int64)
    kept = end = 0
    for document, length in enumerate(lengths):
        end += length
        for term in ids[end - length : end]:
            keys[kept] = document << 32 | np.int64(term)
            kept += term != 0
    return keys[:kept]


@njit(cache=True, nogil=True)
def _count_runs(keys: Offsets, documents: int) -> tuple[Offsets, Ids, NDArray[np.uint16]]:
    sizes = np.zeros(documents + 1, np.int64)
    ids, counts = np.empty(len(keys), np.uint32), np.zeros(len(keys), np.uint16)
    last, previous = -1, -1
    for key in keys:
        last += key != previous
        sizes[(key >> 32) + 1] += key != previous
        ids[last], counts[last], previous = key & 0xFFFFFFFF, min(counts[last] + 1, MAX_COUNT), key
    return sizes.cumsum(), ids[: last + 1].copy(), counts[: last + 1].copy()


@njit(cache=True, nogil=True)
def _take(starts: Offsets, ids: Ids, values: Floats, which: Offsets) -> tuple[Offsets, Ids, Floats]:
    edges = np.zeros(len(which) + 1, np.int64)
    for n, row in enumerate(which):
        edges[n + 1] = edges[n] + starts[row + 1] - starts[row]
    new_ids, new_values = np.empty(edges[-1], np.uint32), np.empty(edges[-1], np.float32)
    for n, row in enumerate(which):
        for step in range(edges[n + 1] - edges[n]):
            new_ids[edges[n] + step], new_values[edges[n] + step] = ids[starts[row] + step], values[starts[row] + step]
    return edges, new_ids, new_values
