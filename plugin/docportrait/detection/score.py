"""An access's score, from the access, its document and the model alone."""

from collections.abc import Sequence
from functools import partial
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from docportrait.detection.access import Access
from docportrait.detection.artifacts import load
from docportrait.detection.document import Document
from docportrait.detection.model import Model, ModelStore
from docportrait.detection.results import FAMILIAR_DAYS, Score, Signals
from docportrait.detection.scoring.calibration import (
    OF_CONTEXT,
    OF_OWNERSHIP,
    Calibration,
    Doubles,
    group_of,
    points,
    surprisal_of,
)
from docportrait.detection.scoring.combiner import combine
from docportrait.detection.scoring.context import Context, ContextScores, PortraitFacts, score_context
from docportrait.detection.scoring.features import Features, features_of
from docportrait.detection.scoring.membership import apply_membership
from docportrait.detection.scoring.negative_sampling import CombinerState
from docportrait.detection.scoring.signals import apply_signals
from docportrait.detection.scoring.watched import Watched, likenesses
from docportrait.detection.settings import DetectionSettings
from docportrait.text.terms import distinct_keys

LEARNING_DAYS = 4  # a user with fewer active days is learning
CONTEXT_SHARE = 0.02  # of the high scores of clean accesses, this much is left to the context
_NOTABLE = 1.5  # the surprisal from which a signal is given as a reason
_NOTABLE_CONTEXT = 2.35  # the context needs more, having the smaller share
_AT_EVEN_ODDS = 1.2  # the highest surprisal of a document that is as likely the user's as not


def score(
    store: ModelStore,
    settings: DetectionSettings,
    model: Model,
    accesses: Sequence[Access],
    documents: Sequence[Document],
    unmasked: Sequence[Access] = (),
) -> list[Score]:
    """With pseudonyms, rules, signals and watched paths see the `unmasked` accesses, as their authors know them."""
    ready, named = model.users and accesses, unmasked or accesses
    scores = _by_model(store, settings, model, accesses, documents) if ready else [Score("learning")] * len(accesses)
    return apply_signals(settings, named, apply_membership(settings, named, scores))


def _by_model(
    store: ModelStore,
    settings: DetectionSettings,
    model: Model,
    accesses: Sequence[Access],
    documents: Sequence[Document],
) -> list[Score]:
    (state,) = store.get(CombinerState, [model.artifacts["combiner"]])
    (calibration,) = store.get(Calibration, [model.artifacts["calibration"]])
    (watched,) = store.get(Watched, [model.artifacts["watched"]])
    context = load(store, Context, "context", model.artifacts) if settings.context else None
    has_text = [document.text is not None for document in documents]

    # People return to their documents, so each pair of a user and a document is worked out once.
    users = [access.user for access in accesses]
    firsts, pair = distinct_keys(zip(users, map(id, documents), strict=True))
    distinct, each = _take(documents, firsts), partial(_take, positions=pair.tolist())
    features = features_of(store, model, _take(users, firsts), distinct)
    vectors, facts = map(each, _topics(features))
    ownership, colleagues = combine(state.combiner, features.values)[pair], each(features.colleagues)
    setting = score_context(context, accesses, documents, facts) if context else _no_context(len(accesses))
    distance = 4 * np.log(setting.score + 1e-3, dtype=float)  # spread about as log-odds are

    groups = list(map(group_of, (access.source for access in accesses), has_text, strict=True))
    # Where all documents are alike, the rarest is still ordinary. So the log-odds limit what its rank can give.
    limit = _AT_EVEN_ODDS * np.logaddexp(0, ownership) / np.log(2)
    by_ownership = np.minimum(surprisal_of(calibration, OF_OWNERSHIP, groups, ownership), limit)
    by_context = surprisal_of(calibration, OF_CONTEXT, groups, distance) * bool(context)
    # The weighted harmonic mean of two tail probabilities is itself about a tail probability.
    whole = np.log10((1 - CONTEXT_SHARE) * 10**by_ownership + CONTEXT_SHARE * 10**by_context).clip(0)

    opened, has_folder = features.days("document_own")[pair], [bool(access.folder) for access in accesses]
    is_new = np.where(has_folder, features.is_new("folder")[pair], features.is_new("document")[pair])
    kept = (features.column(name)[pair] for name in ("affinity", "known_terms"))
    columns = points(by_ownership), points(by_context), distance, *kept
    signals = map(
        Signals, *(column.tolist() for column in columns), has_text, opened.tolist(), is_new.tolist(), strict=True
    )
    likes = each(likenesses(watched, distinct, features.terms))
    reasons = _reasons((by_ownership >= _NOTABLE) & (opened < FAMILIAR_DAYS), by_context, colleagues)
    distances = _rounded(setting.score) if context else [None] * len(accesses)
    statuses = each(["scored" if profile.days >= LEARNING_DAYS else "learning" for profile in features.profiles])
    numbers = _rounded(points(whole)), distances, _rounded(ownership), vectors, *zip(*facts, strict=True)
    codes = map(add, reasons, setting.reasons, strict=True)
    return list(map(Score, statuses, *numbers, codes, colleagues, likes, signals, strict=True))


def _take(values: Sequence[Any], positions: Sequence[int]) -> list[Any]:
    return [values[n] for n in positions]


def _topics(features: Features) -> tuple[list[tuple[float, ...]], list[PortraitFacts]]:
    topics = features.topics
    weights = np.column_stack([np.zeros(len(topics.fit)), topics.vector])  # the first leads where no topic weighs
    rounded = _rounded(topics.vector)
    vectors = [tuple(row[: p.rank]) if p else () for row, p in zip(rounded, features.portraits, strict=True)]
    tops = [n - 1 if n else None for n in np.abs(weights).argmax(axis=1).tolist()]
    return vectors, list(zip(tops, _rounded(topics.fit), _rounded(topics.others), strict=True))


def _rounded(values: NDArray[np.floating]) -> Any:
    """As lists. The cluster parses and prints each digit several times when it updates a record."""
    return values.astype(float).round(4).tolist()


def _no_context(accesses: int) -> ContextScores:
    return ContextScores(np.ones(accesses, np.float32), [()] * accesses)


def _reasons(unusual: NDArray[np.bool_], by_context: Doubles, colleagues: Sequence[str]) -> list[tuple[str, ...]]:
    reasons: list[tuple[str, ...]] = [()] * len(unusual)
    for n in np.flatnonzero(unusual).tolist():
        reasons[n] = ("unusual_document", "suits_colleague" if colleagues[n] else "unknown_subject")
    for n in np.flatnonzero(by_context >= _NOTABLE_CONTEXT).tolist():
        reasons[n] += ("unusual_context",)
    return reasons
