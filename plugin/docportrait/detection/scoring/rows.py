"""A document as the ownership machine sees it: its heaviest terms, the terms of its name, and its labels."""

from collections.abc import Sequence

import numpy as np
from more_itertools import flatten
from numba import njit
from numpy.typing import NDArray

from docportrait.detection.document import LABELS, Document
from docportrait.detection.scoring.lexicon import Lexicon
from docportrait.fm import machine
from docportrait.text.terms import Floats, Ids, Offsets, Rows

MOST_TERMS, MOST_NAME_TERMS = 64, 16
_NAME_WEIGHT = 0.7  # beside 1 for the terms
# The broadest labels are only counted: in the machine they would blur the narrow ones.
_LABEL_WEIGHTS = np.array([0 if label in ("area", "root", "extension") else 0.6 for label in LABELS], np.float32)


def rows_of(lexicon: Lexicon, documents: Sequence[Document], terms: Rows | None = None) -> Rows:
    """Returns rows of unit length, with unsorted ids. Each ends with all the labels, an absent one having the id 0.

    Pass the documents' weighted terms if they are at hand.
    """
    terms = terms or lexicon.terms.weigh([document.terms for document in documents])
    names = lexicon.names.weigh([document.name for document in documents])
    labels = np.fromiter(flatten(document.labels for document in documents), np.uint32).reshape(-1, len(LABELS))
    return Rows(*_join(terms, names, labels))


def hashed_features(rows: Rows, slots: int) -> machine.Rows:
    """Maps hashes to a machine's features, whose number is a power of two (the hashing trick)."""
    return machine.Rows(rows.starts, (rows.ids & np.uint32(slots - 1)).view(np.int32), rows.values)


@njit(cache=True, nogil=True)
def _join(terms: Rows, names: Rows, labels: NDArray[np.uint32]) -> tuple[Offsets, Ids, Floats]:
    room = len(labels) * (MOST_TERMS + MOST_NAME_TERMS + labels.shape[1])
    starts, ids, values = np.zeros(len(labels) + 1, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32)
    for row in range(len(labels)):
        end = _add_heaviest(terms, row, MOST_TERMS, 1.0, ids, values, starts[row])
        end = _add_heaviest(names, row, MOST_NAME_TERMS, _NAME_WEIGHT, ids, values, end)
        for n, label in enumerate(labels[row]):
            ids[end], values[end] = label, _LABEL_WEIGHTS[n] * (label != 0)
            end += 1
        _scale(values[starts[row] : end], 1.0)
        starts[row + 1] = end
    return starts, ids[: starts[-1]], values[: starts[-1]]


@njit(cache=True, nogil=True)
def _add_heaviest(rows: Rows, row: int, most: int, length: float, ids: Ids, values: Floats, start: int) -> int:
    low, high = rows.starts[row], rows.starts[row + 1]
    least, ties = np.float32(0), 0
    if high - low > most:
        least = np.partition(rows.values[low:high], high - low - most)[high - low - most]
        ties = most - (rows.values[low:high] > least).sum()
    end = start
    for entry in range(low, high):
        value = rows.values[entry]
        if value > least or (value == least and ties > 0):
            ties -= value == least
            ids[end], values[end] = rows.ids[entry], value
            end += 1
    _scale(values[start:end], length)
    return end


@njit(cache=True, nogil=True)
def _scale(values: Floats, length: float) -> None:
    square = 1e-20
    for value in values:
        square += value * value
    values *= np.float32(length / np.sqrt(square))
