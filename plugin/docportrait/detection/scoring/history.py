"""What one user has opened: a bounded sample of their documents and days, in which recent ones are likelier."""

from collections.abc import Collection, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from docportrait.detection.document import Document
from docportrait.detection.model import ModelStore

MOST_ENTRIES = 400
_HALF_LIFE_DAYS = 10  # the half-life of an entry's sampling weight


class History(Struct, frozen=True, array_like=True):
    """One entry for each document and day, newest first. Scoring does not read it."""

    days: NDArray[np.int32]
    identities: NDArray[np.uint32]
    keys: list[str]
    changes: int = 0  # entries added or removed since the portrait was fitted

    def on(self, days: Collection[int]) -> NDArray[np.bool_]:
        return reduce(or_, (self.days == day for day in days), np.zeros(len(self.days), bool))


class Entry(NamedTuple):
    day: int
    key: str
    document: Document


NO_HISTORY = History(np.zeros(0, np.int32), np.zeros(0, np.uint32), [])


def revised(history: History, days: Collection[int], new: Sequence[Entry], first_day: int) -> History:
    """Replaces the entries of `days` with the new ones, and drops those from before `first_day`."""
    keys = history.keys + [entry.key for entry in new]
    when = np.append(history.days, np.array([entry.day for entry in new], np.int32))
    identities = np.append(history.identities, np.array([entry.document.identity for entry in new], np.uint32))
    replaced = history.on(days)
    kept = np.flatnonzero((when >= first_day) & np.append(~replaced, np.ones(len(new), bool)))
    if len(kept) > MOST_ENTRIES:
        kept = kept[np.argsort(_priorities(when[kept], identities[kept]), kind="stable")[:MOST_ENTRIES]]
    kept = kept[np.lexsort((identities[kept], -when[kept]))]
    changes = history.changes + len(new) + int(replaced.sum())
    return History(when[kept], identities[kept], [keys[n] for n in kept.tolist()], changes)


def entries(store: ModelStore, days: Sequence[int], keys: Sequence[str]) -> list[Entry]:
    """Returns the entries with their documents, except those past retention."""
    found = zip(days, keys, store.documents(keys), strict=True)
    return [Entry(day, key, document) for day, key, document in found if document]


def present(store: ModelStore, keys: Sequence[str]) -> list[Document]:
    return [document for document in store.documents(keys) if document]


def _priorities(days: NDArray[np.int32], identities: NDArray[np.uint32]) -> NDArray[np.float64]:
    """Returns the sampling keys ln(−ln u / weight), with u uniform.

    The lowest form a weighted sample, in any order of arrival.
    """
    u = ((identities + days.astype(np.uint32)) * np.uint32(0x9E3779B1) + 0.5) / 2**32
    priorities: NDArray[np.float64] = np.log(-np.log(u)) - days * (np.log(2) / _HALF_LIFE_DAYS)
    return priorities
