"""The per-user part of a fit (history, profile and portrait), which runs in parallel on the workers."""

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from docportrait.detection.artifacts import load_each
from docportrait.detection.document import Document
from docportrait.detection.model import ModelStore
from docportrait.detection.scoring.history import NO_HISTORY, Entry, History, entries, present, revised
from docportrait.detection.scoring.lexicon import Lexicon
from docportrait.detection.scoring.profile import (
    MOST_FEATURES,
    NO_PROFILE,
    Counts,
    Profile,
    compact,
    decay_factors,
    profile_decay,
    sightings,
    summed,
)
from docportrait.detection.scoring.rows import rows_of
from docportrait.detection.settings import DetectionSettings
from docportrait.text.terms import Rows, term_id
from docportrait.topics.portrait import Portrait, fit_portrait

_MOST_CHANGES = 100_000  # the most changes that one batch reports to the organisation's totals
PORTRAIT_DOCUMENTS, PORTRAIT_TERMS = 200, 1200
_STALE = 0.15  # a portrait is fitted again when this share of its history has changed
_REPLAYS, _REPLAY_HALF_LIFE_DAYS = 4, 30  # older examples for each new one


class UserToFit(Struct, frozen=True):
    name: str
    artifacts: dict[str, str]
    days: dict[int, list[str]]  # the keys of the documents to train on, by day
    typical: list[float]  # to be added to Profile.typical


class Batch(Struct, frozen=True):
    day: int
    lexicon: str  # key in the model store
    most_examples: int  # of one user
    users: list[UserToFit]


class FittedUser(Struct, frozen=True):
    artifacts: dict[str, str]
    volume: float
    examples: list[str]  # keys of documents for the ownership machine to train on


class FittedBatch(Struct, frozen=True):
    users: dict[str, FittedUser]
    changes: Counts  # the changes to the organisation's totals


class _Revision(NamedTuple):
    history: History
    counted: list[Entry]  # to be added to the profile
    afresh: bool  # whether the profile starts from nothing


def fit_users(store: ModelStore, settings: DetectionSettings, batch: Batch) -> FittedBatch:
    (lexicon,) = store.get(Lexicon, [batch.lexicon])
    tables = [user.artifacts for user in batch.users]
    histories, profiles = load_each(store, History, "history", tables), load_each(store, Profile, "profile", tables)
    portraits = load_each(store, Portrait, "portrait", tables)
    offered = [key for user in batch.users for keys in user.days.values() for key in keys]
    documents = dict(zip(offered, store.documents(offered), strict=True))
    revisions = [
        _revise(store, user, past or NO_HISTORY, documents, batch.day - settings.window_days)
        for user, past in zip(batch.users, histories, strict=True)
    ]
    rows = rows_of(lexicon, [entry.document for each in revisions for entry in each.counted])
    edges = pairwise(accumulate((len(each.counted) for each in revisions), initial=0))
    changed: list[dict[str, object]] = []
    changes, results = [], []
    for user, revision, own, old, portrait in zip(batch.users, revisions, edges, profiles, portraits, strict=True):
        history = revision.history
        profile, change = _count(settings, batch.day, user, old or NO_PROFILE, revision, rows.take(np.arange(*own)))
        changed.append({"profile": profile, "history": history})
        if revision.afresh or history.changes > _STALE * len(history.keys):
            changed[-1]["portrait"] = _portray(store, settings, lexicon, history, portrait)
            changed[-1]["history"] = replace(history, changes=0)
        changes += change
        results.append((profile.volume[0], _examples(history, user, batch)))
    keys = iter(store.put([value for new in changed for value in new.values()]))
    fitted = [
        FittedUser({name: next(keys) for name in names}, *rest) for names, rest in zip(changed, results, strict=True)
    ]
    users = {user.name: one for user, one in zip(batch.users, fitted, strict=True)}
    return FittedBatch(users, summed(changes, _MOST_CHANGES, signed=True))


def _revise(
    store: ModelStore, user: UserToFit, past: History, documents: Mapping[str, Document | None], first_day: int
) -> _Revision:
    new = [Entry(day, key, d) for day in sorted(user.days) for key in user.days[day] if (d := documents[key])]
    history, again = revised(past, user.days, new, first_day), past.on(user.days)
    known = set(zip(past.days[again].tolist(), past.identities[again].tolist(), strict=True))
    given = {(entry.day, entry.document.identity): entry for entry in new}
    if known - given.keys():  # a day now has fewer documents, and counts cannot be subtracted one by one
        return _Revision(history, entries(store, history.days.tolist(), history.keys), afresh=True)
    return _Revision(history, [entry for pair, entry in given.items() if pair not in known], afresh=False)


def _count(
    settings: DetectionSettings, day: int, user: UserToFit, old: Profile, revision: _Revision, rows: Rows
) -> tuple[Profile, list[Counts]]:
    """Returns the profile as of `day`, and the resulting changes to the organisation's totals."""
    base, kept = NO_PROFILE if revision.afresh else old, profile_decay(day - old.day, settings.window_days)
    days = np.array([entry.day for entry in revision.counted], np.int64)
    weights, active = decay_factors(day - days, settings.window_days), np.unique(days, return_index=True)[1]
    seen = sightings(rows, days, weights, base.counts.ids)
    counts = summed([base.counts.times(kept), seen], MOST_FEATURES)
    profile = Profile(
        day,
        compact(counts),
        volume=tuple((kept[:2] * base.volume + weights[:, :2].sum(axis=0)).tolist()),
        activity=tuple((kept[:2] * base.activity + weights[active, :2].sum(axis=0)).tolist()),
        typical=tuple((kept[0] * np.array(old.typical) + user.typical).tolist()),
        days=max(old.days, base.days + len(active)),
    )
    if revision.afresh:
        return profile, [counts, old.counts.times(-decay_factors(day - old.day, settings.window_days))]
    return profile, [seen]


def _portray(
    store: ModelStore, settings: DetectionSettings, lexicon: Lexicon, history: History, old: Portrait | None
) -> Portrait:
    newest = np.sort(np.unique(history.identities, return_index=True)[1])
    chosen = newest[:: -(-len(newest) // PORTRAIT_DOCUMENTS) or 1]
    rows = lexicon.terms.weigh([d.terms for d in present(store, [history.keys[n] for n in chosen.tolist()])])
    return fit_portrait(rows, old, settings.topics, settings.factorisation, PORTRAIT_TERMS)


def _examples(history: History, user: UserToFit, batch: Batch) -> list[str]:
    """Returns the new documents mixed with older ones, so that the machine does not forget those."""
    fresh = np.flatnonzero(history.on(user.days))
    if not len(fresh):
        return []
    rng = np.random.default_rng([batch.day, term_id(user.name)])
    edges = np.cumsum(np.exp2((history.days - history.days[0]) / _REPLAY_HALF_LIFE_DAYS))
    drawn = np.append(fresh, np.searchsorted(edges, rng.random(_REPLAYS * len(fresh)) * edges[-1]))
    return [history.keys[n] for n in rng.permutation(drawn)[: batch.most_examples].tolist()]
