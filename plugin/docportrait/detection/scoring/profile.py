"""Decayed counts of how often a user and the whole organisation have seen each term, owner, folder and document.

These are the sparse user × feature weights that a machine of low rank blurs. They are counted, not trained.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from msgspec import Struct
from numba import njit
from numpy.typing import NDArray

from docportrait.detection.document import LABELS
from docportrait.text.terms import Floats, Ids, Offsets, Rows, grouped
from docportrait.text.weights import locate

MOST_FEATURES = 4000
_RECENT_HALF_LIFE_DAYS = 7
_LONGEST_PAUSE = 30  # days; a profile decays no further while its user is away
_FORGOTTEN = 0.1
_TERM_COUNT = 10  # a term of weight 0.1, which is about the average, counts as one sighting


class Counts(Struct, frozen=True, array_like=True, gc=False):
    ids: Ids
    values: NDArray[np.floating]  # ids × (a slowly decaying count, a fast one, and first sightings)

    def times(self, factors: Floats | float) -> Counts:
        return Counts(self.ids, self.values.astype(np.float32, copy=False) * factors)


class Profile(Struct, frozen=True, array_like=True, gc=False):
    """One user's decayed counts, as of `day`."""

    day: int
    counts: Counts  # sorted, in float16
    volume: tuple[float, ...] = (0.0, 0.0)  # the slow and the fast count of documents
    activity: tuple[float, ...] = (0.0, 0.0)  # the same for active days
    typical: tuple[float, ...] = (0.0, 0.0, 0.0)  # decayed sums of `affinity` and `known_terms`, then their number
    days: int = 0  # the number of days that it has been trained on


NO_PROFILE = Profile(0, Counts(np.zeros(0, np.uint32), np.zeros((0, 3), np.float16)))


def decay_factors(ages: NDArray[np.integer] | int, window_days: int) -> Floats:
    """Returns the decay factor of each kind of count after some days, as ages × 3."""
    half_lives = np.array([window_days / 2, _RECENT_HALF_LIFE_DAYS, window_days / 2], np.float32)
    left: Floats = np.exp2(-np.asarray(ages, np.float32)[..., None] / half_lives)
    return left


def profile_decay(ages: NDArray[np.integer] | int, window_days: int) -> Floats:
    """Returns a profile's decay factors, capped so that an account which returns after months keeps its history."""
    return decay_factors(np.minimum(ages, _LONGEST_PAUSE), window_days)


def sightings(rows: Rows, days: NDArray[np.int64], weights: Floats, known: Ids) -> Counts:
    """Returns what rows add to the counts, given each row's day and decay factor, and the ids that were seen before.

    A label counts once a day, so that twenty files of one folder are one visit to it.
    """
    amounts = _TERM_COUNT * rows.values
    labels = rows.starts[1:, None] - 1 - np.arange(len(LABELS))
    visits, firsts = np.unique(days[:, None] << 32 | rows.ids[labels], return_index=True)
    amounts[labels] = 0
    amounts[labels.ravel()[firsts]] = visits.astype(np.uint32) != 0
    values = np.repeat(weights, np.diff(rows.starts), axis=0) * amounts[:, None]
    ids, firsts_ever = np.unique(visits.astype(np.uint32), return_index=True)
    is_first = np.zeros(len(values), bool)
    is_first[labels.ravel()[firsts[firsts_ever]]] = locate(known, ids) < 0
    values[:, 2] *= is_first
    return Counts(rows.ids, values)


def summed(every: Sequence[Counts], most: int, signed: bool = False) -> Counts:
    """Sums the counts by id, sorted. Drops the smallest, and the negative ones unless `signed`."""
    ids = np.concatenate([counts.ids for counts in every])
    values = np.concatenate([counts.values for counts in every], dtype=np.float32)
    ids, sums, sizes = _add_up(ids, values, np.argsort(ids, kind="stable"), 0 if signed else _FORGOTTEN)
    if len(ids) > most:
        # Counts often tie. The id's low bits break ties, which leaves the kept ids evenly spread.
        ranks = sizes.view(np.uint32).astype(np.uint64) << np.uint64(32) | ids.byteswap()
        kept = np.flatnonzero(ranks >= np.partition(ranks, -most)[-most])
        ids, sums = ids[kept], sums[kept]
    return Counts(ids, sums)


@cache
def from_float16() -> Floats:
    """Returns every 16-bit float's value, by its bits. Numba has no such type, and numpy converts it slowly."""
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def compact(counts: Counts) -> Counts:
    return Counts(counts.ids, np.minimum(counts.values, np.finfo(np.float16).max).astype(np.float16))


def look_up(profiles: Sequence[Profile], rows: Rows) -> Floats:
    """Returns, for each entry of each row, its slow and fast counts in that row's profile, as of the profile's day."""
    found = np.zeros((len(rows.ids), 2), np.float32)
    for profile, own in grouped(profiles):
        counts = profile.counts
        _find(counts.ids, counts.values.view(np.uint16), rows.starts, rows.ids, own, from_float16(), found)
    return found


@njit(cache=True, nogil=True)
def _add_up(ids: Ids, values: Floats, order: NDArray[np.int64], least: float) -> tuple[Ids, Floats, Floats]:
    distinct, sums, sizes = np.empty_like(ids), np.zeros_like(values), np.zeros(len(ids), np.float32)
    end = 0
    for n, entry in enumerate(order):
        for kind in range(values.shape[1]):
            sums[end, kind] += values[entry, kind]
        if n + 1 < len(order) and ids[order[n + 1]] == ids[entry]:
            continue
        if sums[end, 0] >= least or not least:
            distinct[end], sizes[end] = ids[entry], abs(sums[end, 0] + sums[end, 1])
            end += 1
        else:
            sums[end] = 0
    return distinct[:end], sums[:end], sizes[:end]


@njit(cache=True, nogil=True)
def _find(
    known: Ids, counts: NDArray[np.uint16], starts: Offsets, ids: Ids, rows: Offsets, floats: Floats, found: Floats
) -> None:
    for row in rows:
        for entry in range(starts[row], starts[row + 1] if len(known) else 0):
            # Hashes are uniform, so a hash's value predicts its position.
            i = (np.int64(ids[entry]) * len(known)) >> 32
            while i > 0 and known[i] > ids[entry]:
                i -= 1
            while i < len(known) - 1 and known[i] < ids[entry]:
                i += 1
            if known[i] == ids[entry]:
                found[entry, 0], found[entry, 1] = floats[counts[i, 0]], floats[counts[i, 1]]
