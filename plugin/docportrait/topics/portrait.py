"""A portrait: the topics of one person's documents, and where a new document falls among them."""

from collections.abc import Sequence
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numba import njit
from numpy.typing import NDArray

from docportrait.errors import InputError
from docportrait.text.terms import Floats, Ids, Offsets, Rows, grouped
from docportrait.text.weights import locate
from docportrait.topics.factorise import SWEEPS, nmf, svd
from docportrait.topics.lanes import widen
from docportrait.topics.matrix import to_matrix

FACTORISATIONS = ("onmf", "nmf", "svd")
MOST_TERMS = 2000
MOST_TOPICS = 16
ALPHA = 10.0
_WARM_SWEEPS = 2  # few, since each refit continues the descent of the one before
_SPARE_TOPICS = 2  # kept beyond the natural rank, so that the rank does not flicker with the history's size


class Portrait(Struct, frozen=True, array_like=True, gc=False):
    ids: Ids  # the vocabulary, sorted
    levels: NDArray[np.int8]  # terms × topics: W in steps of `scale`
    scale: Floats  # by topic
    unmix: Floats  # (WᵀW)⁻¹

    @property
    def rank(self) -> int:
        return len(self.scale)

    @property
    def w(self) -> Floats:
        """Terms × topics, with columns of unit length."""
        return self.levels * self.scale

    def top_terms(self, most: int) -> list[list[int]]:
        """Returns the ids of each topic's heaviest terms, heaviest first."""
        order = np.argsort(-self.levels, axis=0, kind="stable")[:most]
        return [self.ids[terms[self.levels[terms, t] > 0]].tolist() for t, terms in enumerate(order.T)]


class Projection(NamedTuple):
    vector: Floats  # documents × the highest rank; 0 past the rank of a document's own portrait
    fit: Floats
    others: Floats


def natural_rank(documents: int) -> int:
    return min(ceil(sqrt(documents / 2)), MOST_TOPICS)


def fit_portrait(
    rows: Rows,
    previous: Portrait | None = None,
    rank: int | None = None,
    factorisation: str = "onmf",
    most_terms: int = MOST_TERMS,
) -> Portrait:
    """Fits a portrait to weighted documents. Each topic of `previous` keeps its number."""
    if factorisation not in FACTORISATIONS:
        raise InputError(f"Unknown factorisation {factorisation!r}. Choose from: {', '.join(FACTORISATIONS)}.")
    ids, a = to_matrix(rows, most_terms)
    if rank is None:
        rank = natural_rank(a.width)
        rank = min(max(rank, previous.rank if previous else 0), rank + _SPARE_TOPICS)
    rank = min(rank, a.width, a.height)
    if not rank:
        return _store(ids, np.zeros((len(ids), 0), np.float32))
    start = _carry(previous.levels, locate(previous.ids, ids)) if previous and previous.rank else None
    if factorisation == "svd":
        return _store(ids, _align(svd(a, rank)[0], start))
    # α is meant for documents of unit length, so it follows their scale.
    alpha = ALPHA * float(rows.values @ rows.values) / rows.size if factorisation == "onmf" else 0.0
    return _store(ids, nmf(a, rank, alpha, start, SWEEPS if start is None else _WARM_SWEEPS)[0])


@njit(cache=True, nogil=True)
def _carry(levels: NDArray[np.int8], positions: Offsets) -> Floats:
    """Maps the old topics onto the new vocabulary. Their scale does not matter."""
    start = np.zeros((len(positions), levels.shape[1]), np.float32)
    for i, position in enumerate(positions):
        for t in range(levels.shape[1] if position >= 0 else 0):
            start[i, t] = levels[position, t]
    return start


def _align(u: Floats, start: Floats | None) -> Floats:
    """Gives singular vectors the numbers and signs of the old topics that they resemble most."""
    from scipy.optimize import linear_sum_assignment

    if start is None:
        return u
    likeness = widen(u.T @ start / np.maximum(np.linalg.norm(start, axis=0), 1), u.shape[1])[:, : u.shape[1]]
    topics, vectors = linear_sum_assignment(np.abs(likeness.T), maximize=True)
    return u[:, vectors] * np.where(likeness[vectors, topics] < 0, np.float32(-1), np.float32(1))


def _store(ids: Ids, w: Floats) -> Portrait:
    columns = np.ascontiguousarray(w.T)
    levels = np.rint(columns * (127 / np.abs(columns).max(axis=1, initial=1e-20, keepdims=True)))
    gram = levels @ levels.T
    scale = 1 / np.sqrt(np.maximum(gram.diagonal(), 1))
    unmix = np.linalg.inv(gram * scale * scale[:, None] + 1e-4 * np.eye(len(scale)))
    return Portrait(ids, np.ascontiguousarray(levels.astype(np.int8).T), scale, unmix.astype(np.float32))


def project(portraits: Portrait | Sequence[Portrait | None], rows: Rows) -> Projection:
    """Projects weighted documents onto one portrait, or each onto its own.

    Without a portrait, all terms count as "others".
    """
    groups = list(grouped([portraits] * rows.size if isinstance(portraits, Portrait) else portraits))
    out = np.zeros((rows.size, 2 + max((len(p.scale) for p, _ in groups if p), default=0)), np.float32)
    out[:, 1] = np.diff(rows.starts) > 0
    starts, ids, values = rows
    for p, own in groups:
        if p:
            _project(p.ids, p.levels, p.scale, p.unmix, starts, ids, values, own, out)
    return Projection(out[:, 2:], out[:, 0], out[:, 1])


@njit(cache=True, nogil=True)
def _project(
    known: Ids,
    levels: NDArray[np.int8],
    scale: Floats,
    unmix: Floats,
    starts: Offsets,
    ids: Ids,
    values: Floats,
    own: Offsets,
    out: Floats,
) -> None:
    """h = Wᵀb. Fit is the share of ‖b‖² in the topics' span, hᵀ(WᵀW)⁻¹h / ‖b‖², which is ‖h‖² / ‖b‖² if WᵀW = I."""
    for j in own:
        h = out[j, 2 : 2 + len(scale)]
        b = values[starts[j] : starts[j + 1]]
        square, others = 0.0, 0
        for entry, i in enumerate(locate(known, ids[starts[j] : starts[j + 1]])):
            square += b[entry] ** 2
            if i < 0:
                others += 1
            else:
                for t in range(len(h)):
                    h[t] += b[entry] * np.float32(levels[i, t])
        h *= scale
        explained = 0.0
        for t in range(len(h)):
            for s in range(len(h)):
                explained += h[t] * unmix[t, s] * h[s]
        out[j, 0] = min(max(explained / square, 0), 1) if square else 0
        out[j, 1] = others / max(len(b), 1)
