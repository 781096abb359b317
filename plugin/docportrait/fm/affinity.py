"""Scores documents with the stored ownership machine, without restoring it. `ownership.py` defines affinity."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from docportrait.fm.machine import Floats, Indices, Rows
from docportrait.fm.ownership import draw
from docportrait.fm.ownership_store import StoredOwnership

PANEL = 128  # the number of users that every document is compared with


class Affinities(NamedTuple):
    """A document's affinity to its user, in nats above the average user."""

    own: Floats
    best: Floats  # the same for the likeliest other reader
    colleague: Indices  # who that is, or -1


def affinities(model: StoredOwnership, rows: Rows, users: Indices, shares: Floats) -> Affinities:
    """Returns each row's affinities.

    A user of -1 is unknown. The time for a row does not grow with the number of users.

    The average is Σ share · e^affinity. It is exact for the row's user and for the last readers of its features, who
    are the likely large terms, and a fixed panel stands for everyone else.
    """
    panel, weights = np.arange(len(shares), dtype=np.int32), shares
    if len(shares) > PANEL:
        panel, draws = np.unique(draw(shares, (np.arange(PANEL) + 0.5) / PANEL), return_counts=True)
        weights = (draws / PANEL).astype(np.float32)
    return Affinities(
        *_affinities(model.b, model.levels, model.scale, model.readers, *rows, users, shares, panel, weights)
    )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _affinities(
    b: Floats,
    levels: NDArray[np.int8],
    scale: Floats,
    readers: Indices,
    starts: NDArray[np.int64],
    indices: Indices,
    values: Floats,
    users: Indices,
    shares: Floats,
    panel: Indices,
    weights: Floats,
) -> tuple[Floats, Floats, Indices]:
    own, best = np.zeros(len(users), np.float32), np.zeros(len(users), np.float32)
    colleague, seen = np.full(len(users), -1, np.int32), np.full(len(shares), -1)
    sums = np.empty(levels.shape[1], np.float32)
    for row, user in enumerate(users):
        features = indices[starts[row] : starts[row + 1]]
        sums[:] = 0
        for n, i in enumerate(features):
            z = values[starts[row] + n] * scale[i]
            for k in range(len(sums)):
                sums[k] += np.float32(levels[i, k]) * z
        total, mass, top = 1e-30, 1e-30, 0.0
        for n in range(-1, len(features) + len(panel)):
            exact = n < len(features)
            other = user if n < 0 else readers[features[n]] if exact else panel[n - len(features)]
            if other < 0 or seen[other] == row:
                continue
            seen[other] = row
            u, product = len(readers) + other, np.float32(0)
            for k in range(len(sums)):
                product += np.float32(levels[u, k]) * sums[k]
            affinity = min(max(b[u] + scale[u] * product, -30.0), 30.0)
            weight, odds = shares[other] if exact else weights[n - len(features)], np.exp(affinity)
            total, mass = total + weight * odds, mass + weight
            if other == user:
                own[row] = affinity
            elif shares[other] * odds > top:
                top, best[row], colleague[row] = shares[other] * odds, affinity, other
        average = np.log(total / mass)
        own[row] -= average * (user >= 0)
        best[row] -= average * (colleague[row] >= 0)
    return own, best, colleague
