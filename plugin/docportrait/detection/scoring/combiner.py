"""Combines features into the log-odds that a document is not its user's, with a linear part and one small hidden layer.

It starts from fixed linear weights, and goes on to learn by negative sampling, which needs no labels.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numba import njit
from numpy.typing import NDArray

from docportrait.detection.scoring.features import FEATURES
from docportrait.detection.scoring.profile import from_float16
from docportrait.fm.machine import LOGISTIC, Floats, slope_of
from docportrait.text.terms import Offsets

HIDDEN = 16
_BIAS, _OUT = len(FEATURES), len(FEATURES) + 1  # columns of the weights
_WIDTH = (_OUT // 32 + 1) * 32  # the kernels pad rows to this, so that their loops use only vector instructions
_RATE, _DECAY = 0.0015, 0.004
_BATCH = 64  # steps between weight decays
_AVERAGED_STEPS = 400_000  # about ten fits
_START = {
    "affinity": -1.5,
    "term_vote": -0.5,
    "known_terms": -0.7,
    "document_own": -1.5,
    "owner_own": -1,
    "folder_own": -1,
}
_LINEAR = np.pad(np.array([_START.get(feature, 0) for feature in FEATURES], np.float32), (0, _WIDTH - len(FEATURES)))


class Combiner(Struct, frozen=True):
    """logit = start · x + linear · x + bias + out · relu(hidden · x + hidden bias)

    Each array has a row for each hidden unit and then one for the linear part. Its columns are the features, the bias
    and the unit's weight in the output.
    """

    weights: Floats  # a running average of `moving`, which is steadier
    moving: Floats
    steps: int
    prior: float = 0.0  # ln(swapped rows / real rows) in training, which is no evidence about a document


def new_combiner() -> Combiner:
    weights = np.random.default_rng(0).standard_normal((HIDDEN + 1, len(FEATURES) + 2), np.float32) * np.float32(0.1)
    weights[-1], weights[:, -1] = 0, 0
    return Combiner(weights, weights, 0)


def combine(combiner: Combiner, features: Floats) -> NDArray[np.float64]:
    return _combine(_padded(combiner.weights), _LINEAR, features) - combiner.prior


def trained(
    combiner: Combiner, pages: Sequence[NDArray[np.float16]], swapped: NDArray[np.bool_], drawn: Offsets
) -> Combiner:
    """Returns the combiner after one step of gradient descent on the logistic loss for each drawn row.

    The rows of features are numbered through all the pages.
    """
    bits, starts = tuple(page.view(np.uint16) for page in pages), np.cumsum([0, *map(len, pages)])
    moving = _padded(combiner.moving)
    _train(moving, _LINEAR, bits, starts, from_float16(), swapped, drawn)
    moving = moving[:, : _OUT + 1].copy()
    steps, prior = combiner.steps + len(drawn), float(np.log(swapped.sum() / (~swapped).sum()))
    new = np.float32(1 - np.exp(-len(drawn) / min(_AVERAGED_STEPS, steps / 10 + 1)))
    return Combiner((1 - new) * combiner.weights + new * moving, moving, steps, prior)


def _padded(values: Floats) -> Floats:
    padded = np.zeros((*values.shape[:-1], _WIDTH), np.float32)
    padded[..., : values.shape[-1]] = values
    return padded


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _forward(w: Floats, start: Floats, x: Floats, units: Floats) -> float:
    """`x` is the features, then 1 for the bias, then zeros."""
    logit = np.float32(0)
    for i in range(_WIDTH):
        logit += start[i] * x[i]
    for h in range(HIDDEN + 1):
        total = np.float32(0)
        for i in range(_WIDTH):
            total += w[h, i] * x[i]
        units[h] = total
    for h in range(HIDDEN):
        logit += w[h, _OUT] * max(units[h], np.float32(0))
    return logit + units[HIDDEN]  # type: ignore[no-any-return]


@njit(cache=True, nogil=True, fastmath=True)
def _combine(w: Floats, start: Floats, features: Floats) -> NDArray[np.float64]:
    logits, units, x = np.empty(len(features)), np.empty(HIDDEN + 1, np.float32), np.zeros(_WIDTH, np.float32)
    x[_BIAS] = 1
    for row in range(len(features)):
        for i in range(_BIAS):
            x[i] = features[row, i]
        logits[row] = _forward(w, start, x, units)
    return logits


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _train(
    w: Floats,
    start: Floats,
    pages: tuple[NDArray[np.uint16], ...],
    starts: Offsets,
    floats: Floats,
    targets: NDArray[np.bool_],
    drawn: Offsets,
) -> None:
    units, batch = np.empty(HIDDEN + 1, np.float32), np.zeros((_BATCH, _WIDTH), np.float32)
    batch[:, _BIAS] = 1
    for first in range(0, len(drawn), _BATCH):
        rows = drawn[first : first + _BATCH]
        for n, row in enumerate(rows):  # fetched together, so that their cache misses overlap
            page = 0
            for edge in starts[1:]:
                page += edge <= row
            bits = pages[page][row - starts[page]]
            for i in range(_BIAS):
                batch[n, i] = floats[bits[i]]
        for n, row in enumerate(rows):
            x = batch[n]
            slope = np.float32(_RATE * slope_of(LOGISTIC, _forward(w, start, x, units), targets[row]))
            for h in range(HIDDEN + 1):
                size = slope
                if h < HIDDEN:
                    size *= w[h, _OUT] * np.float32(units[h] > 0)
                for i in range(_WIDTH):
                    w[h, i] -= size * x[i]
            for h in range(HIDDEN):
                w[h, _OUT] -= slope * max(units[h], np.float32(0))
        w *= np.float32(1 - len(rows) * _RATE * _DECAY)
