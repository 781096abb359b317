"""The outbox: scored accesses that wait to be assessed. An entry is stored before its scores are written back."""

import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from more_itertools import chunked, map_reduce
from msgspec import Struct

from docportrait.cluster.client import Json
from docportrait.codec import pack, unpack
from docportrait.detection.results import Scored
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.store.actions import data_of, put, remove, where

KIND = "mark"
_REOPENS = "-reopens"
# All of a user's entries fall in one shard, so that workers can share a day without sharing a user.
_SHARDS = 128
_ACCESSES_PER_GROUP = 5000


class Entry(Struct, frozen=True):
    id: str
    day: int
    shard: int
    scored: list[Scored]


def entries_of(scored: Iterable[Scored]) -> list[Entry]:
    """A user's accesses lie together in an entry, which makes it smaller and faster to pack."""
    shards: dict[tuple[int, int], list[Scored]] = defaultdict(list)
    for (day, user), own in map_reduce(scored, lambda one: (one.access.day, one.access.user)).items():
        shards[day, zlib.crc32(user.encode()) % _SHARDS] += own
    return [Entry(_new_id(), day, shard, members) for (day, shard), members in shards.items()]


def add(deployment: Deployment, entries: Iterable[Entry]) -> None:
    index = deployment.index("evidence")
    about = ((e, {"kind": KIND, "day": e.day, "shard": e.shard, "accesses": len(e.scored)}) for e in entries)
    deployment.cluster.write([put(index, entry.id, fields, pack(entry.scored)) for entry, fields in about])


def reopen(deployment: Deployment, days: Iterable[int]) -> None:
    """Has these days assessed again, though they have no new access."""
    add(deployment, [Entry(_new_id() + _REOPENS, day, 0, []) for day in days])


def reopens(entry_id: str) -> bool:
    return entry_id.endswith(_REOPENS)


def waiting(deployment: Deployment, days: Json) -> dict[int, list[list[str]]]:
    """Returns the entry ids of each day that the query finds: oldest first, in groups that share no user."""
    index = deployment.index("evidence")
    deployment.cluster.refresh(index)
    body = {"query": where(days, kind=KIND), "_source": False, "sort": ["day", "shard", "event.ingested", "accesses"]}
    groups: dict[int, list[list[str]]] = defaultdict(list)
    current, room = (0, -1), 0
    for page in deployment.cluster.scan(index, body, size=5000):
        for hit in page:
            day, shard, _, accesses = hit["sort"]
            if day not in groups or (room <= 0 and (day, shard) != current):
                groups[day].append([])
                room = _ACCESSES_PER_GROUP
            groups[day][-1].append(hit["_id"])
            current, room = (day, shard), room - accesses
    return dict(groups)


def between(first: int | None, last: int | None) -> Json:
    """Builds a query for `waiting` that selects a range of days."""
    return {"range": {"day": {"gte": first, "lte": last}}}


def read(deployment: Deployment, ids: Sequence[str]) -> Iterator[Scored]:
    for some in chunked(ids, 200):
        for hit in deployment.cluster.get_many(deployment.index("evidence"), some):
            yield from unpack(list[Scored], data_of(hit)) if hit else ()


def _new_id() -> str:
    return f"{KIND}-{uuid.uuid4().hex}"


def delete(deployment: Deployment, ids: Iterable[str]) -> None:
    deployment.cluster.write([remove(deployment.index("evidence"), key) for key in ids])
