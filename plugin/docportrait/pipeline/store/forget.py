"""Erases what the product holds about one person. The source's own records of them are not ours to erase."""

from base64 import b64encode
from collections import Counter
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from docportrait.cache.lease import lease
from docportrait.cluster.client import Action, Json
from docportrait.cluster.writeback import update_in_place
from docportrait.codec import pack, unpack
from docportrait.detection.forget import forget as model_without
from docportrait.detection.results import Scored
from docportrait.pipeline.assessment import assess_marked
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.store.actions import data_of, put, where
from docportrait.pipeline.store.ledger import Assessment
from docportrait.pipeline.store.retention import delete_matching, sweep_parts

FORGOTTEN = "forgotten"
NOT_ERASED = "results NOT erased"
_ABOUT_A_USER = ("alerts", "tickets", "verdicts", "suppressions", "users", "portraits", "watched", "evidence")
# A record keeps a status, because without one it would be scored again.
_BLANK = dict.fromkeys(("user", "document", "score", "fm", "topics", "reasons", "model")) | {"status": FORGOTTEN}
_EVERYTHING: Json = {"match_all": {}}


def forget(deployment: Deployment, user: str) -> Counter[str]:
    """Says how much it erased, and where. It can be repeated."""
    erased: Counter[str] = Counter()
    with lease(deployment.cache, "replay", wait=True):
        assess_marked(deployment, _EVERYTHING, deployment.models.keys(refresh=True), live=True)
        with lease(deployment.cache, "assess", wait=True), lease(deployment.cache, "chore:label", wait=True):
            for suffix in _ABOUT_A_USER:
                erased[f"documents in {deployment.index(suffix)}"] = delete_matching(
                    deployment, suffix, where(**{"user.name": user})
                )
            erased["mentions in others' alerts"] = sum(_from_alerts(deployment, s, user) for s in ("alerts", "tickets"))
            erased["mentions in others' evidence"] = _from_evidence(deployment, user)
            erased["models"] = _from_models(deployment, user)
    deployment.cache.clear("floods:")
    return erased + _from_records(deployment, user)


def _from_records(deployment: Deployment, user: str) -> Counter[str]:
    cluster, erased = deployment.cluster, Counter[str]()
    theirs = {"query": where(**{"docportrait.user": user}), "_source": False, "seq_no_primary_term": True}
    for source in deployment.sources.values():
        for hits in [] if source.read_only else cluster.scan(source.index, theirs, ignore_unavailable=True):
            for outcome in update_in_place(cluster, hits, [_BLANK] * len(hits), refresh=True):
                erased[
                    f"results on {source.index}" if outcome in ("written", "gone") else f"{NOT_ERASED}: {outcome}"
                ] += 1
    index = deployment.index("scores")
    cluster.refresh(index)
    for hits in cluster.scan(index, theirs | {"_source": ["docportrait.source"]}):
        blanks = [{"docportrait": hit["_source"]["docportrait"] | {"status": FORGOTTEN}} for hit in hits]
        cluster.write([put(index, hit["_id"], blank) for hit, blank in zip(hits, blanks, strict=True)], refresh=True)
        erased[f"results in {index}"] += len(hits)
    return erased


def _from_alerts(deployment: Deployment, suffix: str, user: str) -> int:
    updates = []
    for hits in deployment.cluster.scan(deployment.index(suffix), {"query": where(**{"related.user": user})}):
        for hit in hits:
            lists = {"docportrait": "colleagues", "related": "user"}
            kept = {top: {key: [n for n in hit["_source"][top][key] if n != user]} for top, key in lists.items()}
            updates.append(_update(hit, kept))
    deployment.cluster.write(updates, refresh=True)
    return len(updates)


def _from_evidence(deployment: Deployment, user: str) -> int:
    count, kinds = 0, {"evidence": list[Scored], "assessment": Assessment}
    for kind, shape in kinds.items():
        for hits in deployment.cluster.scan(deployment.index("evidence"), {"query": where(kind=kind)}, size=200):
            blanked = [(hit, pack(_without(unpack(shape, data_of(hit)), user))) for hit in hits]
            updates = [
                _update(hit, {"data": b64encode(data).decode()}) for hit, data in blanked if data != data_of(hit)
            ]
            deployment.cluster.write(updates)
            count += len(updates)
    return count


def _without(value: Any, user: str) -> Any:
    """Others' evidence names a person as the colleague whom a document suits, or as its owner."""
    if isinstance(value, list | tuple):
        return type(value)(_without(item, user) for item in value)
    if not isinstance(value, Struct):
        return value
    fields = {name: _without(item, user) for name, item in asdict(value).items()}
    fields |= {name: "" for name in ("colleague", "owner") if fields.get(name) == user}
    if "colleagues" in fields:
        fields["colleagues"] = tuple(name for name in fields["colleagues"] if name != user)
    return replace(value, **fields)


def _from_models(deployment: Deployment, user: str) -> int:
    """The one change that is ever made to a stored model."""
    shelf, keys = deployment.shelf, {"": ""}
    entries = deployment.models.entries(refresh=True)
    for entry in entries:
        (keys[entry["key"]],) = shelf.put([model_without(shelf, deployment.models.load(entry["key"]), user)])
        shelf.flush()
    deployment.models.amend({e["day"]: {"key": keys[e["key"]], "parent": keys.get(e["parent"], "")} for e in entries})
    sweep_parts(deployment, _EVERYTHING)
    deployment.cache.clear("part:")
    return sum(old != new for old, new in keys.items())


def _update(hit: Json, fields: Json) -> Action:
    return {"update": {"_index": hit["_index"], "_id": hit["_id"]}}, {"doc": fields}
