"""Marks: scored accesses that wait to be assessed. A mark is stored before its scores are written back."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from more_itertools import chunked
from xxhash import xxh3_128_hexdigest

from docportrait.cluster.client import Json
from docportrait.codec import pack, unpack
from docportrait.detection.results import Scored
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.store.actions import data_of, put, remove, where

# A user's marks all fall in one, so that workers can share a day without sharing a user. A worker holds one at a time.
_SHARDS = 128
_ACCESSES_PER_JOB = 5000


def mark(deployment: Deployment, day: int, scored: Sequence[Scored], *, live: bool) -> None:
    shards: dict[int, list[Scored]] = defaultdict(list)
    for one in scored:
        shards[zlib.crc32(one.access.user.encode()) % _SHARDS].append(one)
    actions = []
    for shard, members in shards.items():
        data, fields = (
            pack(members),
            {"kind": "mark", "day": day, "shard": shard, "accesses": len(members), "live": live},
        )
        actions.append(put(deployment.index("evidence"), f"mark-{xxh3_128_hexdigest(data)}", fields, data))
    deployment.cluster.write(actions)


def waiting(deployment: Deployment, which: Json) -> dict[int, list[list[str]]]:
    """For each marked day, in order: the ids of its marks, oldest first, in groups that share no user."""
    index = deployment.index("evidence")
    deployment.cluster.refresh(index)
    fields = ["day", "shard", "accesses"]
    body = {"query": where(which, kind="mark"), "_source": False, "sort": [*fields[:2], "event.ingested", fields[2]]}
    days: dict[int, list[list[str]]] = defaultdict(list)
    current, room = (0, -1), 0
    for page in deployment.cluster.scan(index, body, size=5000):
        for hit in page:
            day, shard, _, accesses = hit["sort"]
            if day not in days or (room <= 0 and (day, shard) != current):
                days[day].append([])
                room = _ACCESSES_PER_JOB
            days[day][-1].append(hit["_id"])
            current, room = (day, shard), room - accesses
    return days


def read(deployment: Deployment, ids: Sequence[str]) -> Iterator[list[Scored]]:
    for some in chunked(ids, 200):
        hits = deployment.cluster.get_many(deployment.index("evidence"), some)
        yield from (unpack(list[Scored], data_of(hit)) for hit in hits if hit)


def removals(deployment: Deployment, groups: Sequence[Sequence[str]]) -> list[tuple[Json, Json | None]]:
    return [remove(deployment.index("evidence"), key) for group in groups for key in group]
