"""The ownership machine as it is stored, with a byte for each entry of v, because a new one is stored every day."""

import numpy as np
from msgspec import Struct
from numba import njit
from numpy.typing import NDArray

from docportrait.fm.machine import Floats, Indices, Machine
from docportrait.fm.ownership import RANK, Ownership

_WEIGHT_DECAY, _SQUARES_DECAY = 0.003, 0.03  # per day


class StoredOwnership(Struct, frozen=True):
    levels: NDArray[np.int8]  # v in steps of `scale`
    scale: Floats  # by row
    b: Floats
    squares: Floats
    readers: Indices


def new_ownership(features: int) -> StoredOwnership:
    zeros = np.zeros(features, np.float32)
    return StoredOwnership(np.zeros((features, RANK), np.int8), zeros, zeros, zeros, np.full(features, -1, np.int32))


def with_users(model: StoredOwnership, kept: NDArray[np.bool_], new: int) -> StoredOwnership:
    """Returns the machine without some users, and with zeros for new ones at the end."""
    if not new and kept.all():
        return model
    first = len(model.squares)

    def resized[T: np.generic](rows: NDArray[T]) -> NDArray[T]:
        return np.concatenate([rows[:first], rows[first:][kept], np.zeros_like(rows, shape=(new, *rows.shape[1:]))])

    renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
    readers = renumbered[model.readers]
    return StoredOwnership(resized(model.levels), resized(model.scale), resized(model.b), model.squares, readers)


def widened(model: StoredOwnership, features: int) -> StoredOwnership:
    """Returns a copy with more features. They are hashes modulo a power of two, so repeating them changes no result."""
    old = len(model.squares)
    if features <= old:
        return model
    rows = np.arange(features) % old
    every = np.append(rows, np.arange(old, len(model.b)))
    by_feature = model.squares[rows], model.readers[rows]
    return StoredOwnership(model.levels[every], model.scale[every], model.b[every], *by_feature)


def store(model: Ownership) -> StoredOwnership:
    return StoredOwnership(*_quantise(model.machine.v), model.machine.b, model.squares, model.readers)


def restore(stored: StoredOwnership, days: int = 0) -> Ownership:
    """Restores a stored machine.

    Ageing it by some days shrinks the features' vectors and raises their learning rates.
    """
    scale = stored.scale.copy()
    scale[: len(stored.squares)] *= np.exp(-_WEIGHT_DECAY * days)
    machine = Machine(np.zeros(1, np.float32), stored.b.copy(), _expand(stored.levels, scale))
    return Ownership(machine, stored.squares * np.float32(np.exp(-_SQUARES_DECAY * days)), stored.readers.copy())


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _quantise(v: Floats) -> tuple[NDArray[np.int8], Floats]:
    levels: NDArray[np.int8] = np.empty(v.shape, np.int8)
    scale = np.empty(len(v), np.float32)
    magnitudes = v.view(np.int32)  # without the sign, floats order as integers do, and that loop is vectorised
    tops = scale.view(np.int32)
    for i in range(len(v)):
        top = np.int32(0)
        for k in range(v.shape[1]):
            top = max(top, np.int32(magnitudes[i, k] & 0x7FFFFFFF))
        tops[i] = top
    scale /= np.float32(127)
    for i in range(len(v)):
        steps = np.float32(1) / max(scale[i], np.float32(1e-20))
        for k in range(v.shape[1]):
            levels[i, k] = np.int32(np.rint(v[i, k] * steps))
    return levels, scale


@njit(cache=True, nogil=True)
def _expand(levels: NDArray[np.int8], scale: Floats) -> Floats:
    v: Floats = np.empty(levels.shape, np.float32)
    for i in range(len(v)):
        for k in range(v.shape[1]):
            v[i, k] = np.float32(levels[i, k]) * scale[i]
    return v
