"""The ownership objective: is this the kind of document that this user opens?

A row is a document's features and one user. Real rows are set against the same rows with sampled users put in, by the
logistic loss −ln(e^f(real) / Σ e^f). All that does not involve the user cancels in it, which leaves the user's
*affinity*, b_user + ⟨v_user, s⟩ with s = Σ vᵢzᵢ over the document. So one pass over a document serves any number of
users.
"""

import numpy as np
from msgspec import Struct
from numba import njit
from numpy.typing import NDArray

from docportrait.fm.machine import Floats, Indices, Machine, Rows, evaluate

RANK = 32
NEGATIVES = 32
_FEATURE_RATE, _USER_RATE, _BIAS_RATE = 3.0, 0.015, 0.03
_USER_PENALTY = 0.3
_DROPOUT = 0.3
_STIFFENING = 3.0  # AdaGrad: how fast a feature's steps shrink


class Ownership(Struct, frozen=True):
    """Features come first in the machine, and users after them."""

    machine: Machine
    squares: Floats  # by feature: the sum of its squared gradients
    readers: Indices  # by feature: the user who was last trained on it, or -1


def seed_users(model: Ownership, new: int, rng: np.random.Generator) -> None:
    """Gives the last `new` users random vectors, in place. From zeros, training would not move them."""
    v = model.machine.v
    v[len(v) - new :] = rng.standard_normal((new, RANK), np.float32) / np.float32(np.sqrt(RANK))


def train(model: Ownership, rows: Rows, users: Indices, shares: Floats, rng: np.random.Generator) -> float:
    """One step for each row, in place. Negatives are drawn by their share of all reading. Returns the mean loss."""
    candidates = draw(shares, (np.arange(4096) + rng.random()) / 4096)[
        rng.integers(0, 4096, (len(users), 1 + NEGATIVES))
    ]
    candidates[:, 0] = users
    values = rows.values * (rng.random(len(rows.values), np.float32) >= _DROPOUT) / np.float32(1 - _DROPOUT)
    m = model.machine
    return _train(m.g, m.b, m.v, model.squares, model.readers, rows.starts, rows.indices, values, candidates)


def draw(shares: Floats, uniform: NDArray[np.float64]) -> Indices:
    edges = np.cumsum(shares, dtype=np.float64)
    return np.asarray(np.searchsorted(edges, uniform * edges[-1]), np.int32)


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _affinity(b: Floats, v: Floats, user: int, sums: Floats) -> float:
    affinity = b[user]
    for k in range(len(sums)):
        affinity += v[user, k] * sums[k]
    return affinity  # type: ignore[no-any-return]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _train(
    g: Floats,
    b: Floats,
    v: Floats,
    squares: Floats,
    readers: Indices,
    starts: NDArray[np.int64],
    indices: Indices,
    values: Floats,
    candidates: Indices,
) -> float:
    sums, pull = np.empty(v.shape[1], np.float32), np.empty(v.shape[1], np.float32)
    slopes, loss = np.empty(candidates.shape[1], np.float32), 0.0
    for row, users in enumerate(candidates):
        features, z = indices[starts[row] : starts[row + 1]], values[starts[row] : starts[row + 1]]
        evaluate(g, b, v, features, z, sums)
        for n, user in enumerate(users):
            slopes[n] = _affinity(b, v, len(squares) + user, sums)
        # ∂loss/∂affinity = softmax − (1 for the real user)
        top = slopes.max()
        for n in range(len(slopes)):
            slopes[n] = np.exp(slopes[n] - top)
        slopes /= slopes.sum()
        loss -= np.log(slopes[0] + 1e-30)
        slopes[0] -= 1
        pull[:] = 0
        for n, user in enumerate(users):
            u, size = len(squares) + user, np.float32(_USER_RATE) * slopes[n]
            shrink = np.float32(1 - _USER_PENALTY * abs(size))
            b[u] -= _BIAS_RATE * slopes[n]
            for k in range(len(sums)):
                pull[k] += slopes[n] * v[u, k]
                v[u, k] = shrink * v[u, k] - size * sums[k]
        square = (pull * pull).sum()
        for n, i in enumerate(features):
            if z[n]:
                squares[i] += square * z[n] * z[n]
                size = np.float32(_FEATURE_RATE * z[n] / np.sqrt(1 + _STIFFENING * squares[i]))
                for k in range(len(sums)):
                    v[i, k] -= size * pull[k]
                readers[i] = users[0]
    return loss / max(len(candidates), 1)
