"""Writes `docportrait.*` onto other people's records, and takes it off again, changing nothing else.

A bulk update without an upsert is the one write that runs no ingest pipeline and cannot create a record.
"""

from collections.abc import Iterable, Sequence
from itertools import compress, count
from typing import Any

import msgspec
import orjson

from docportrait.cluster.client import Cluster, Failure, Json, RefusedError
from docportrait.cluster.raw import parse_exactly, without_surrogates
from docportrait.errors import UnavailableError

WRITTEN, GONE, CHANGED = "written", "gone", "changed"
LONG_DECIMAL = "it holds a decimal that an update would round"

_ERASE = {"script": "ctx._source.remove('docportrait')"}


class _Record(msgspec.Struct, gc=False):
    source: msgspec.Raw = msgspec.field(default=msgspec.Raw(b"{}"), name="_source")
    error: dict[str, Any] = {}


class _Records(msgspec.Struct):
    docs: list[_Record]


def update_in_place(cluster: Cluster, hits: Sequence[Json], fields: Iterable[Json], refresh: bool = False) -> list[str]:
    """Merges each of `fields` into `docportrait` on its hit, which carries `_seq_no` and `_primary_term`.

    Answers "written", "gone", "changed" (read it again), or the reason why it cannot be written there.
    """
    return _update(cluster, hits, ({"doc": {"docportrait": own}} for own in fields), refresh)


def erase_in_place(cluster: Cluster, hits: Sequence[Json]) -> list[str]:
    """Takes `docportrait` off the hits' records. Answers as `update_in_place` does."""
    return _update(cluster, hits, [_ERASE] * len(hits), refresh=True)


def _update(cluster: Cluster, hits: Sequence[Json], bodies: Iterable[Json], refresh: bool) -> list[str]:
    outcomes = [WRITTEN] * len(hits)
    try:
        held_back = _inspect(cluster, hits)
        sendable = [position not in held_back for position in range(len(hits))]
        sent, actions = list(compress(count(), sendable)), zip(map(_header, hits), bodies, strict=True)
        failures = cluster.bulk(compress(actions, sendable), refresh, ordered=False)
    except RefusedError as error:
        if error.status == 401:
            raise
        return [_outcome(Failure(error.status, error.type, error.reason))] * len(hits)
    for position, outcome in (held_back | {sent[at]: _outcome(failure) for at, failure in failures.items()}).items():
        outcomes[position] = outcome
    return outcomes


def _outcome(failure: Failure) -> str:
    if failure.status >= 500:
        raise UnavailableError(f"The cluster failed to update a record: {failure.reason}")
    # The type and not the reason, which may quote the record.
    return {404: GONE, 409: CHANGED}.get(failure.status, f"the cluster refuses the update ({failure.type})")


def _inspect(cluster: Cluster, hits: Sequence[Json]) -> dict[int, str]:
    """The hits that must not be sent. It reads those not known to be exact, and one of each index.

    An update sent to a deleted index would create it again, empty.
    """
    last_of_index = {hit["_index"]: at for at, hit in enumerate(hits)}
    unsure = sorted({*(at for at, hit in enumerate(hits) if "_exact" not in hit), *last_of_index.values()})
    if not unsure:
        return {}
    reply = cluster.transport.call("POST", "_mget", orjson.dumps({"docs": [_address(hits[at]) for at in unsure]}), {})
    records = dict(zip(unsure, msgspec.json.decode(without_surrogates(reply), type=_Records).docs, strict=True))
    gone = {i for i, at in last_of_index.items() if records[at].error.get("type") == "index_not_found_exception"}
    rounded = {at: LONG_DECIMAL for at, record in records.items() if parse_exactly(record.source) is None}
    return rounded | {at: GONE for at, hit in enumerate(hits) if hit["_index"] in gone}


def _address(hit: Json) -> Json:
    address = {"_index": hit["_index"], "_id": hit["_id"]}
    if hit.get("_routing"):
        address["routing"] = hit["_routing"]
    return address


def _header(hit: Json) -> Json:
    target = _address(hit)
    target["if_seq_no"], target["if_primary_term"] = hit["_seq_no"], hit["_primary_term"]
    return {"update": target}
