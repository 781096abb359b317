"""The context score of an access: is this combination of user, place, time and document unusual?"""

from collections.abc import Sequence
from functools import reduce
from heapq import nsmallest
from math import ceil, log
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from docportrait.detection.access import Access
from docportrait.detection.document import Document
from docportrait.detection.model import ModelStore
from docportrait.detection.results import Scored
from docportrait.detection.scoring.routines import (
    RoutineChanges,
    RoutineLearner,
    Routines,
    fit_routines,
    no_routines,
    sightings,
    surprisals,
    without,
)
from docportrait.detection.settings import DetectionSettings
from docportrait.fm.machine import Floats
from docportrait.fm.manifold import Manifold, distances, fit_manifold
from docportrait.fm.rows import Columns, Hashes, fit_encoding, hashed, padded
from docportrait.text.terms import distinct_keys

SAMPLE_ROWS, LEAST_ROWS, ROWS_OF_A_USER_DAY = 2000, 20, 16
HALF_LIFE_DAYS = 14  # of a row's chance to be in the sample
STALE_SHARE, STALE_DAYS = 0.25, 7  # the machines are refitted when this much of the sample is new, or at this age
MOST_VALUES, MOST_KEYWORDS = 128, 8  # of a column, and of a name or the extra fields
LEAST_SPREAD = 0.1  # a number that has hardly varied so far must not make a small change look huge
NOTABLE_SURPRISAL = 0.75  # a field that surprises this much is named as a reason

PortraitFacts = tuple[int | None, float | None, float | None]  # the leading topic, the fit and "others"
_NO_KEYWORDS = np.zeros(0, np.uint32)


class Sample(Struct, frozen=True):
    """The rows that the machines are trained on, as hashes and numbers."""

    priorities: NDArray[np.float64]  # the lowest stay
    days: NDArray[np.int32]
    categories: Hashes  # (columns, rows); the user comes first
    texts: Hashes  # (columns, rows, MOST_KEYWORDS)
    numbers: Floats  # (columns, rows)

    def take(self, rows: NDArray[np.intp]) -> Sample:
        wide = self.categories[:, rows], self.texts[:, rows], self.numbers[:, rows]
        return Sample(self.priorities[rows], self.days[rows], *wide)


class Context(Struct, frozen=True):
    routines: Routines
    sample: Sample
    manifold: Manifold | None  # None until there are enough rows
    fitted: int  # the day on which it was fitted


class ContextChanges(Struct, frozen=True):
    user_days: NDArray[np.int64]  # those that were given
    routines: RoutineChanges
    sample: Sample


class ContextScores(NamedTuple):
    score: Floats  # about 1 for an average access
    reasons: list[tuple[str, ...]]  # such as "unusual_host"


def score_context(
    context: Context, accesses: Sequence[Access], documents: Sequence[Document], portraits: Sequence[PortraitFacts]
) -> ContextScores:
    place, reasons = _place(context.routines, accesses)
    if context.manifold is None:
        return ContextScores(np.ones(len(accesses), np.float32), reasons)
    columns = _columns(accesses, [document.name.ids for document in documents], portraits, place)
    return ContextScores(distances(context.manifold, columns), reasons)


class ContextLearner:
    """Collects the routines and a sample of rows from a stream of some users' days, for the fit of `day`."""

    def __init__(self, previous: Context | None, day: int, settings: DetectionSettings) -> None:
        self._known = previous.routines if previous else no_routines(day)
        self._routines = RoutineLearner(day, settings.window_days)
        self._trained: list[tuple[str, int]] = []
        self._drawn: list[tuple[float, Scored]] = []

    def add(self, user: str, day: int, scored: Sequence[Scored]) -> None:
        """Replaces whatever was learnt from this user's day before, so give an empty day too."""
        self._trained.append((user, day))
        self._routines.add(user, day, [one.access for one in scored])
        in_order = sorted(scored, key=attrgetter("access.time", "access.document", "access.action", "access.source"))
        self._drawn += [(_priority(s.access), s) for s in in_order[:: ceil(len(scored) / ROWS_OF_A_USER_DAY) or 1]]
        if len(self._drawn) > 4 * SAMPLE_ROWS:
            self._drawn = nsmallest(SAMPLE_ROWS, self._drawn, key=itemgetter(0))

    def changes(self, store: ModelStore) -> ContextChanges:
        trained = _user_days(hashed([user for user, _ in self._trained]), np.array([d for _, d in self._trained]))
        return ContextChanges(trained, self._routines.changes(), self._new_rows(store))

    def _new_rows(self, store: ModelStore) -> Sample:
        drawn = nsmallest(SAMPLE_ROWS, self._drawn, key=itemgetter(0))
        accesses = [one.access for _, one in drawn]
        documents = store.documents([one.document for _, one in drawn])
        columns = _columns(
            accesses,
            [document.name.ids if document else _NO_KEYWORDS for document in documents],
            [(one.score.top, one.score.fit, one.score.others) for _, one in drawn],
            _place(self._known, accesses)[0],  # as surprising as they were before they were learnt
        )
        return Sample(
            np.array([priority for priority, _ in drawn]),
            np.array([access.day for access in accesses], np.int32),
            np.array(columns.categories),
            np.array([np.pad(text, ((0, 0), (0, MOST_KEYWORDS - text.shape[1]))) for text in columns.texts]),
            np.array(columns.numbers, np.float32),
        )


def fit_context(
    previous: Context | None, day: int, settings: DetectionSettings, changes: Sequence[ContextChanges]
) -> Context:
    samples = [each.sample for each in changes]
    if previous:
        old, trained = previous.sample, np.concatenate([each.user_days for each in changes])
        samples.insert(0, old.take(np.flatnonzero(~np.isin(_user_days(old.categories[0], old.days), trained))))
    sample = reduce(_joined, samples)
    order = np.argsort(sample.priorities, kind="stable")
    sample = sample.take(order[sample.days[order] >= day - settings.window_days][:SAMPLE_ROWS])
    known = previous.routines if previous else no_routines(day)
    routines = fit_routines(known, day, settings.window_days, [each.routines for each in changes])
    if previous and _still_holds(previous, sample, day):
        return Context(routines, sample, previous.manifold, previous.fitted)
    return _fitted(routines, sample)


def forget_context(context: Context, user: str) -> Context:
    others = np.flatnonzero(context.sample.categories[0] != hashed([user]))
    return _fitted(without(context.routines, user), context.sample.take(others))


def _place(routines: Routines, accesses: Sequence[Access]) -> tuple[Floats, list[tuple[str, ...]]]:
    """The summed surprisal of each access's fields: 0 when all is usual, about 2 for one new host."""
    seen = sightings(accesses)
    surprisal = surprisals(routines, seen)
    reasons: list[tuple[str, ...]] = [()] * len(accesses)
    odd = np.flatnonzero(surprisal >= NOTABLE_SURPRISAL)
    odd = odd[np.argsort(-surprisal[odd], kind="stable")]
    for row, position in dict.fromkeys(zip(seen.rows[odd].tolist(), seen.positions[odd].tolist(), strict=True)):
        _, name = seen.fields[position]
        reasons[row] += (f"unusual_{name}",)
    return np.bincount(seen.rows, surprisal, len(accesses)).astype(np.float32), reasons


def _columns(
    accesses: Sequence[Access], names: Sequence[Hashes], portraits: Sequence[PortraitFacts], place: Floats
) -> Columns:
    fields = "user", "action", "host", "application", "network", "folder_key", "extension", "hour"
    categories = [hashed(list(map(attrgetter(field), accesses))) for field in fields]
    categories += [hashed([access.day % 7 for access in accesses]), hashed([facts[0] for facts in portraits])]
    texts = [padded(names, MOST_KEYWORDS), _extra_keywords(accesses)]
    sizes = np.array([access.size for access in accesses], np.float64)
    fit, others = (np.array([facts[n] for facts in portraits], np.float64) for n in (1, 2))
    numbers = [np.log1p(np.where(sizes < 0, np.nan, sizes)), fit, others, place.astype(np.float64)]
    return Columns(categories, texts, numbers)


def _extra_keywords(accesses: Sequence[Access]) -> Hashes:
    """The extra fields are one short text of field=value, so that the operator can add one to a running model."""
    firsts, which = distinct_keys(access.extra for access in accesses)
    return padded([hashed(list(map("=".join, accesses[n].extra))) for n in firsts], MOST_KEYWORDS)[which]


def _still_holds(context: Context, sample: Sample, day: int) -> bool:
    fresh = context.manifold is not None and day - context.fitted < STALE_DAYS
    return fresh and int(np.count_nonzero(sample.days >= context.fitted)) < STALE_SHARE * len(sample.days)


def _fitted(routines: Routines, sample: Sample) -> Context:
    if len(sample.days) < LEAST_ROWS:
        return Context(routines, sample, None, routines.day)
    columns = Columns(list(sample.categories), list(sample.texts), list(sample.numbers.astype(np.float64)))
    manifold = fit_manifold(fit_encoding(columns, MOST_VALUES, LEAST_SPREAD), columns)
    return Context(routines, sample, manifold, routines.day)


def _priority(access: Access) -> float:
    """ln(−ln u / weight), of which the lowest are a weighted sample. The weight doubles with each half-life."""
    u = (xxh32_intdigest(f"{access.user} {access.time} {access.document}".encode(errors="replace")) + 0.5) / 2**32
    return log(-log(u)) - access.day * log(2) / HALF_LIFE_DAYS


def _user_days(users: Hashes, days: NDArray[np.int32]) -> NDArray[np.int64]:
    return days.astype(np.int64) << 32 | users


def _joined(a: Sample, b: Sample) -> Sample:
    return Sample(
        np.concatenate([a.priorities, b.priorities]),
        np.concatenate([a.days, b.days]),
        np.concatenate([a.categories, b.categories], axis=1),
        np.concatenate([a.texts, b.texts], axis=1),
        np.concatenate([a.numbers, b.numbers], axis=1),
    )
