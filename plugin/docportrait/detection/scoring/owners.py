"""Fits the organisation's ownership machine, and keeps the totals of all user profiles."""

from collections.abc import Mapping, Sequence
from itertools import compress, count

import numpy as np
from more_itertools import chunked
from msgspec import Struct
from numpy.typing import NDArray

from docportrait.detection.model import ModelStore
from docportrait.detection.scoring.lexicon import Lexicon
from docportrait.detection.scoring.profile import NO_PROFILE, Counts, Profile, decay_factors, summed
from docportrait.detection.scoring.rows import hashed_features, rows_of
from docportrait.detection.scoring.user_fit import FittedBatch
from docportrait.fm.ownership import Ownership, seed_users, train
from docportrait.fm.ownership_store import StoredOwnership, new_ownership, restore, widened, with_users
from docportrait.fm.ownership_store import store as stored
from docportrait.text.terms import Floats

MOST_EXAMPLES = 300_000  # the most examples in one fit
MOST_TOTALS = 500_000
DORMANT_WINDOWS = 5  # training windows of inactivity after which an account is treated as new
_LEAST_BITS, _MOST_BITS = 13, 18  # of the machine's number of features
_SLICE = 10_000  # examples in memory at once


class Owners(Struct, frozen=True):
    """The ownership model as of `day`. A user's position is also their index in the machine."""

    day: int
    window_days: int
    users: list[str]
    trained: NDArray[np.int32]  # by user: the last day on which a fit had an example of theirs
    volumes: Floats  # by user: the slowly decaying count of their documents
    totals: Counts  # the counts of all users together
    machine: StoredOwnership

    def shares(self) -> Floats:
        return _shares(self.volumes)


def no_owners(day: int, window_days: int) -> Owners:
    machine, totals = new_ownership(1 << _LEAST_BITS), NO_PROFILE.counts.times(1)
    return Owners(day, window_days, [], np.zeros(0, np.int32), np.zeros(0, np.float32), totals, machine)


def fit_owners(
    store: ModelStore, old: Owners, day: int, window_days: int, lexicon: Lexicon, batches: Sequence[FittedBatch]
) -> Owners:
    """Fits the ownership model, dropping users who have been inactive for DORMANT_WINDOWS."""
    rng, faded = np.random.default_rng(day), decay_factors(day - old.day, window_days)
    fitted = {user: one for batch in batches for user, one in batch.users.items()}
    positions = dict(zip(old.users, count()))
    new = [user for user in fitted if user not in positions]
    positions.update(zip(new, count(len(old.users))))
    trained, volumes = np.zeros((2, len(positions)))
    trained[: len(old.users)], volumes[: len(old.users)] = old.trained, faded[0] * old.volumes
    changed = [positions[user] for user in fitted]
    trained[changed], volumes[changed] = day, [one.volume for one in fitted.values()]
    kept = trained > day - DORMANT_WINDOWS * window_days
    users = list(compress((*old.users, *new), kept.tolist()))

    totals = old.totals.times(faded)
    for batch in batches:
        totals = summed([totals, batch.changes], MOST_TOTALS)

    # A vocabulary grows about as the root of the amount of text.
    bits = int(np.clip(np.log2(750 * np.sqrt(volumes.sum() + 1)), _LEAST_BITS, _MOST_BITS))
    machine = restore(with_users(widened(old.machine, 1 << bits), kept[: len(old.users)], len(new)), day - old.day)
    seed_users(machine, len(new), rng)
    examples = {n: fitted[user].examples for n, user in enumerate(users) if user in fitted}
    _train(store, lexicon, machine, examples, _shares(volumes[kept]), rng)
    return Owners(
        day,
        window_days,
        users,
        trained[kept].astype(np.int32),
        volumes[kept].astype(np.float32),
        totals,
        stored(machine),
    )


def without_user(owners: Owners, user: str, profile: Profile) -> Owners:
    theirs = profile.counts.times(-decay_factors(owners.day - profile.day, owners.window_days))
    totals = summed([owners.totals, theirs], MOST_TOTALS)
    kept = np.array([name != user for name in owners.users])
    machine = with_users(owners.machine, kept, 0)
    users = list(compress(owners.users, kept))
    return Owners(owners.day, owners.window_days, users, owners.trained[kept], owners.volumes[kept], totals, machine)


def _shares(volumes: NDArray[np.floating]) -> Floats:
    return np.asarray((volumes + 0.01) / (volumes + 0.01).sum(), np.float32)


def _train(
    store: ModelStore,
    lexicon: Lexicon,
    machine: Ownership,
    examples: Mapping[int, list[str]],
    shares: Floats,
    rng: np.random.Generator,
) -> None:
    pairs = [(user, key) for user, keys in examples.items() for key in keys]
    for some in chunked(rng.permutation(len(pairs)).tolist(), _SLICE):
        users, keys = zip(*(pairs[n] for n in some), strict=True)
        documents = store.documents(keys)
        rows = hashed_features(rows_of(lexicon, [d for d in documents if d]), len(machine.squares))
        train(machine, rows, np.array(list(compress(users, documents)), np.int32), shares, rng)
