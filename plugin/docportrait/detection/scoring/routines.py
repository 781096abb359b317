"""Where, when and with what each user works: the days on which they used each host, network, hour and so on.

A bounded sample cannot hold the routines of 10,000 people, so they are counted exactly, apart from the context
machines. A set of days is 64 bits, which lets a day be learnt again, or taken back, without counting twice.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from docportrait.detection.access import Access
from docportrait.detection.evidence import hash_of
from docportrait.fm.rows import hashed
from docportrait.text.terms import distinct_keys

Keys = NDArray[np.uint64]
Field = tuple[str, str]  # a source, and the name of one of its fields

FIELDS = ("host", "network", "application", "action", "hour", "weekday")  # and each of Access.extra
HOURS_TOGETHER = 3
MOST_VALUES = 64  # for one user and field; the least recently used are dropped first
DAYS = 64
NEVER = 0.05  # the pseudo-count, in days, of a value that nobody has used
ONE_OFF = 0.25  # the pseudo-count added for each value that the user had on one day only
FREE_SURPRISAL = 1.0  # subtracted from each surprisal: what happens on one day in ten is not unusual

# A key is 24 bits of the user's position in the `users` beside it, 16 of the field's in `fields`, and 24 of the value's
# hash. Value 0 stands for the whole field. Users and fields are numbered, since two might share so short a hash.
_USER_SHIFT, _FIELD_SHIFT = np.uint64(40), np.uint64(24)
_VALUE, _FIELD, _NOT_USER = np.uint64(2**24 - 1), np.uint64(2**40 - 2**24), np.uint64(2**40 - 1)
_LAST_WEEK = np.uint64(127 << 57)


class Routines(Struct, frozen=True):
    day: int
    users: Keys  # the sorted hashes of their names
    fields: list[Field]
    keys: Keys  # sorted
    days: Keys  # the top bit is the day before `day`
    # the probability of the value on one of the user's days; for a field, of any one new value
    chances: NDArray[np.float16]
    common: Keys  # sorted keys without their user
    shares: NDArray[np.float16]  # of last week's user-days that had it


class RoutineChanges(Struct, frozen=True):
    users: Keys
    trained: Keys  # by user: the days that were trained on
    fields: list[Field]
    keys: Keys
    days: Keys


class Sightings(NamedTuple):
    """One entry for each field that an access has."""

    rows: NDArray[np.intp]
    positions: NDArray[np.intp]  # in `fields`
    keys: Keys
    users: Keys
    fields: list[Field]


def sightings(accesses: Sequence[Access]) -> Sightings:
    count = len(accesses)
    times = np.array([[a.hour for a in accesses], [a.day for a in accesses]], np.int64)
    fixed = [
        hashed([a.host for a in accesses]),
        hashed([a.network for a in accesses]),
        hashed([a.application for a in accesses]),
        hashed([a.action for a in accesses]),
        times[0] // HOURS_TOGETHER + 1,
        times[1] % 7 + 1,
    ]
    extra = [(row, *pair) for row, access in enumerate(accesses) for pair in access.extra]
    names = [*FIELDS, *sorted({name for _, name, _ in extra})]
    position = {name: n for n, name in enumerate(names)}
    rows = np.concatenate([np.tile(np.arange(count), len(FIELDS)), np.array([e[0] for e in extra], np.intp)])
    named = np.concatenate([np.arange(len(FIELDS)).repeat(count), np.array([position[e[1]] for e in extra], np.intp)])
    values = np.concatenate([*fixed, hashed([e[2] for e in extra])]).astype(np.uint64)
    rows, named, values = (column[values != 0] for column in (rows, named, values))
    # Each source has its own routines, so that a new source, with its own names for things, surprises nobody.
    firsts, source = distinct_keys(a.source for a in accesses)
    used, positions = np.unique(source[rows] * len(names) + named, return_inverse=True)
    fields = [(accesses[firsts[n // len(names)]].source, names[n % len(names)]) for n in used.tolist()]
    users, whose = np.unique(_hashes([a.user for a in accesses]), return_inverse=True)
    keys = whose.astype(np.uint64)[rows] << _USER_SHIFT | positions.astype(np.uint64) << _FIELD_SHIFT
    return Sightings(rows, positions, keys | values % _VALUE + np.uint64(1), users, fields)


def surprisals(routines: Routines, seen: Sightings) -> NDArray[np.float64]:
    """Returns −log₁₀ of each entry's chance, less FREE_SURPRISAL, and at least 0.

    Without a history of the field it is 0.
    """
    keys, chances = _renumbered(seen, routines.users, routines.fields), np.ones(len(seen.keys))
    at, found = _find(routines.keys, keys)
    chances[found] = routines.chances[at[found]]
    new = np.flatnonzero(~found)
    at, found = _find(routines.keys, keys[new] & ~_VALUE)
    new, at = new[found], at[found]
    shared = _shares(routines.common, routines.shares, keys[new])
    chances[new] = routines.chances[at] + shared / (np.bitwise_count(routines.days[at]) + 1)
    return np.maximum(-np.log10(chances) - FREE_SURPRISAL, 0)


class RoutineLearner:
    """Collects the values in some users' days, for the fit of `day`."""

    def __init__(self, day: int, window_days: int) -> None:
        self._day, self._window = day, min(window_days, DAYS)
        self._trained: list[tuple[str, int]] = []
        self._accesses: list[Access] = []

    def add(self, user: str, day: int, accesses: Sequence[Access]) -> None:
        if 1 <= self._day - day <= self._window:
            self._trained.append((user, day))
            self._accesses += {
                (a.source, a.host, a.network, a.application, a.action, a.hour // HOURS_TOGETHER, a.extra): a
                for a in accesses
            }.values()

    def changes(self) -> RoutineChanges:
        users, trained = _united(_hashes([u for u, _ in self._trained]), self._bits([day for _, day in self._trained]))
        seen, days = sightings(self._accesses), self._bits([access.day for access in self._accesses])
        keys = _renumbered(seen, users, seen.fields)
        return RoutineChanges(users, trained, seen.fields, *_united(keys, days[seen.rows]))

    def _bits(self, days: list[int]) -> Keys:
        return np.uint64(1) << (np.array(days, np.int64) + DAYS - self._day).astype(np.uint64)


def fit_routines(old: Routines, day: int, window_days: int, changes: Sequence[RoutineChanges]) -> Routines:
    """Updates the routines. A user's day that is given again replaces what was learnt from it."""
    given = [(old.users, np.zeros_like(old.users)), *((each.users, each.trained) for each in changes)]
    users, trained = _united(*map(np.concatenate, zip(*given, strict=True)))
    fields = sorted(set(old.fields).union(*(each.fields for each in changes)))
    keys = [_renumbered(old, users, fields), *(_renumbered(each, users, fields) for each in changes)]
    days = old.days >> np.uint64(min(day - old.day, DAYS)) & np.uint64(2**DAYS - 2 ** max(DAYS - window_days, 0))
    days &= ~trained[keys[0] >> _USER_SHIFT]
    return _routines(day, users, fields, np.concatenate(keys), np.concatenate([days, *(c.days for c in changes)]))


def no_routines(day: int) -> Routines:
    none = np.zeros(0, np.uint64)
    return _routines(day, none, [], none, none)


def without(routines: Routines, user: str) -> Routines:
    others = routines.users[routines.keys >> _USER_SHIFT] != _hashes([user])
    return _routines(routines.day, routines.users, routines.fields, routines.keys[others], routines.days[others])


def _routines(day: int, users: Keys, fields: list[Field], keys: Keys, days: Keys) -> Routines:
    """chance = (days with the value + colleagues' share + ONE_OFF · one-off values + NEVER) / (days with the field + 1)

    The one-off values are a Good-Turing estimate of how often this user meets new ones, as at a hot desk.
    """
    live = (days != 0) & (keys & _VALUE != 0)
    keys, days = _united(keys[live], days[live])
    whole = keys & ~_VALUE
    latest_first = np.lexsort((~days, whole))
    kept = latest_first[np.arange(len(keys)) - whole.searchsorted(whole) < MOST_VALUES]
    keys, days = _united(np.concatenate([keys[kept], whole[kept]]), np.tile(days[kept], 2))

    is_field = keys & _VALUE == 0
    field_of, counts = np.cumsum(is_field) - 1, np.bitwise_count(days)
    common, which = np.unique(keys & _NOT_USER, return_inverse=True)
    recent = np.bincount(which, np.bitwise_count(days & _LAST_WEEK))
    shares = (recent / np.maximum(recent[common.searchsorted(common & ~_VALUE)], 1)).astype(np.float16)
    worth_storing = (shares > NEVER / 10) & (common & _VALUE != 0)
    common, shares = common[worth_storing], shares[worth_storing]
    new = ONE_OFF * np.bincount(field_of, (counts == 1) & ~is_field) + NEVER
    chances = (counts * ~is_field + _shares(common, shares, keys) + new[field_of]) / (counts[is_field] + 1)[field_of]
    left, whose = np.unique(keys >> _USER_SHIFT, return_inverse=True)
    keys = whose.astype(np.uint64) << _USER_SHIFT | keys & _NOT_USER
    return Routines(day, users[left], fields, keys, days, chances.astype(np.float16), common, shares)


def _renumbered(keyed: Sightings | RoutineChanges | Routines, users: Keys, fields: list[Field]) -> Keys:
    """Returns its keys with the positions in other lists. What is not in a list goes past its end."""
    position, (at, found) = {field: n for n, field in enumerate(fields)}, _find(users, keyed.users)
    of_users = np.where(found, at, len(users)).astype(np.uint64) << _USER_SHIFT
    of_fields = np.array([position.get(field, len(fields)) for field in keyed.fields], np.uint64) << _FIELD_SHIFT
    numbers: Keys = of_users[keyed.keys >> _USER_SHIFT] | of_fields[(keyed.keys & _FIELD) >> _FIELD_SHIFT]
    return numbers | keyed.keys & _VALUE


def _hashes(users: Sequence[str]) -> Keys:
    firsts, which = distinct_keys(users)
    return np.array([hash_of(users[n]) for n in firsts], np.uint64)[which]


def _shares(common: Keys, shares: NDArray[np.float16], keys: Keys) -> NDArray[np.float64]:
    at, found = _find(common, keys & _NOT_USER)
    out = np.zeros(len(keys))
    out[found] = shares[at[found]]
    return out


def _united(keys: Keys, days: Keys) -> tuple[Keys, Keys]:
    """Returns each key once, sorted, with the union of its days."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return distinct, np.bitwise_or.reduceat(days[order], firsts)


def _find(known: Keys, keys: Keys) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    at = known.searchsorted(keys)
    return at, known.take(at, mode="clip") == keys if len(known) else np.zeros(len(keys), bool)
