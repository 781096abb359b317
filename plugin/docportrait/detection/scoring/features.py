"""Computes the combiner's features: how well a document fits a user, as one row of numbers."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from docportrait.detection.artifacts import load_by_user
from docportrait.detection.document import LABELS, Document
from docportrait.detection.model import Model, ModelStore
from docportrait.detection.scoring.lexicon import Lexicon
from docportrait.detection.scoring.owners import Owners
from docportrait.detection.scoring.profile import NO_PROFILE, Profile, look_up, profile_decay
from docportrait.detection.scoring.rows import hashed_features, rows_of
from docportrait.fm.affinity import affinities
from docportrait.text.terms import Floats, Rows, distinct_objects
from docportrait.text.weights import locate
from docportrait.topics.portrait import Portrait, Projection, project

# Days on which a label was seen: by the user, by the user lately, by anybody, by anybody lately, and by a new reader.
_COUNTS = (("own", 2), ("recent", 2), ("total", 3), ("total_recent", 3), ("readers", 3))
# name → (centre, unit), which bring each feature to about the same range
_RANGES = {
    # By the ownership machine, in nats: this user against the average, the likeliest other user against the average,
    # and the chance that it is that other user.
    "affinity": (0, 3), "other_affinity": (2, 2), "other_chance": (-1, 1),
    # How much and how often the user reads, the days since they last did, and their usual "affinity" and "known_terms".
    "user_volume": (3, 2), "user_recent_volume": (3, 2), "user_days": (2, 1), "user_recent_days": (1, 1),
    "user_pause": (0, 2), "user_share": (-4, 2), "user_affinity": (0.5, 0.5), "user_known_terms": (0.5, 1),
    # The cosine with the portrait's topics, and the share of the terms that the portrait lacks.
    "portrait_fit": (0.25, 0.25), "portrait_others": (0.5, 0.33),
    "has_text": (0, 1),
    # Weighted means over the terms: see `_count`.
    "term_ratio": (-1, 1), "term_vote": (0, 1), "known_terms": (0.33, 0.33), "term_recent": (0.33, 0.33),
    "term_novel": (0, 0.33), "term_common": (3, 2), "term_count": (3, 1),
    # ln(1 + 5 · count)
    **{f"{label}_{kind}": (0, unit) for label in LABELS for kind, unit in _COUNTS},
}  # fmt: skip
FEATURES = tuple(_RANGES)
_CENTRES, _UNITS = np.array(list(_RANGES.values()), np.float32).T
_FIRST_COUNTED, _OF_TERMS = FEATURES.index("term_ratio"), 7
_SMOOTHING = 3.0  # pseudo-counts, divided among users by their share of all accesses
_CLEARLY = 1.0  # nats by which a colleague must beat both the user and the average to be named
_NEW = 0.75  # the ratio of the fast count to the slow one when the accesses are about three days old


class Features(NamedTuple):
    """The features of a batch, one row for each document."""

    values: Floats  # documents × FEATURES
    terms: Rows  # weighted
    profiles: list[Profile]
    portraits: list[Portrait | None]
    topics: Projection
    colleagues: list[str]  # the best other user, if the document clearly fits them better, or ""

    def column(self, name: str) -> Floats:
        return self.values[:, FEATURES.index(name)]

    def days(self, name: str) -> Floats:
        return np.asarray(np.expm1(self.column(name) * np.float32(_RANGES[name][1])) / 5, np.float32)

    def is_new(self, label: str) -> NDArray[np.bool_]:
        """Whether the organisation began to use it within the last few days, if at all."""
        return self.days(f"{label}_total_recent") >= _NEW * self.days(f"{label}_total")


def features_of(store: ModelStore, model: Model, users: Sequence[str], documents: Sequence[Document]) -> Features:
    """Computes the features of each (user, document) pair."""
    (lexicon,) = store.get(Lexicon, [model.artifacts["lexicon"]])
    (owners,) = store.get(Owners, [model.artifacts["owners"]])
    profiles = [profile or NO_PROFILE for profile in load_by_user(store, Profile, "profile", model, users)]
    portraits = load_by_user(store, Portrait, "portrait", model, users)
    distinct, which = distinct_objects(documents)
    terms = lexicon.terms.weigh([document.terms for document in distinct])
    rows, terms = rows_of(lexicon, distinct, terms).take(which), terms.take(which)
    topics = project(portraits, terms)

    positions = dict(zip(owners.users, count()))
    numbers = np.array([positions.get(user, -1) for user in users], np.int32)
    shares, machine = owners.shares(), owners.machine
    own, best, other = affinities(machine, hashed_features(rows, len(machine.squares)), numbers, shares)
    shares = np.append(shares, np.float32(1 / (owners.volumes.sum() + 1)))  # the last is an unknown user's
    chance = np.where(other < 0, -3, np.maximum(best + np.log(shares[other]), -6))

    each, whose = distinct_objects(profiles)
    pauses = np.array([owners.day - profile.day if profile.days else 0 for profile in each])[whose]
    kept = profile_decay(pauses, owners.window_days)
    sums = np.array([(*profile.volume, *profile.activity, *profile.typical) for profile in each])[whose]
    amounts, means = np.log1p(np.tile(kept[:, :2], 2) * sums[:, :4]), sums[:, 4:6] / (sums[:, 6:] + 5)
    of_user = amounts, np.log1p(pauses.clip(max=60)), np.log(shares[numbers]), means
    has_text = [document.text is not None for document in documents]

    values = np.zeros((rows.size, len(FEATURES)), np.float32)
    values[:, :_FIRST_COUNTED] = np.column_stack(
        [own, best, chance, *of_user, np.sqrt(topics.fit), topics.others, has_text]
    )
    places = locate(owners.totals.ids, rows.ids)
    _count(
        rows, look_up(profiles, rows), owners.totals.values, places, kept, shares[numbers], values[:, _FIRST_COUNTED:]
    )
    named = np.where(best > np.maximum(own, 0) + _CLEARLY, other, -1).tolist()
    colleagues = ["" if n < 0 else owners.users[n] for n in named]
    return Features((values - _CENTRES) / _UNITS, terms, profiles, portraits, topics, colleagues)


@njit(cache=True, nogil=True, error_model="numpy")
def _count(
    rows: Rows,
    counts: Floats,
    totals: NDArray[np.floating],
    places: NDArray[np.int64],
    kept: Floats,
    shares: Floats,
    out: Floats,
) -> None:
    zero, one = np.float32(0), np.float32(1)
    for row in range(len(out)):
        values, labels, mass = out[row], rows.starts[row + 1] - len(LABELS), np.float32(1e-9)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            own, recent, at = counts[entry, 0] * kept[row, 0], counts[entry, 1] * kept[row, 1], places[entry]
            total = max(totals[at, 0] if at >= 0 else zero, own)
            if entry >= labels:
                lately, readers = (max(totals[at, 1], zero), max(totals[at, 2], zero)) if at >= 0 else (zero, zero)
                for n, days in enumerate((own, recent, total, lately, readers)):
                    values[_OF_TERMS + len(_COUNTS) * (entry - labels) + n] = np.log(one + np.float32(5) * days)
                continue
            ratio = np.float32((own / shares[row] + _SMOOTHING) / (total + _SMOOTHING))  # P(term | user) / P(term)
            weight = rows.values[entry] * rows.values[entry]
            mass += weight
            values[0] += weight * np.log(ratio)
            values[1] += weight * ratio
            values[2] += weight * own / (own + one)
            values[3] += weight * recent / (recent + one)
            values[4] += weight / (total + one)
            values[5] += weight * np.log(total + one)
        values[:6] /= mass
        values[1] = np.log(values[1] + 0.01) if labels > rows.starts[row] else 0
        values[6] = np.log(labels - rows.starts[row] + 1)
