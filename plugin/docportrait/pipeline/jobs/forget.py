"""Erases what the product holds about one person. The source's own records of them are not ours to erase."""

from base64 import b64encode
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import starmap
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from docportrait.cache.lease import lease
from docportrait.cluster.client import Action, Cluster, Json
from docportrait.cluster.raw import in_place
from docportrait.cluster.writeback import update_in_place
from docportrait.codec import pack, unpack
from docportrait.detection.forget import forget as model_without
from docportrait.detection.results import Scored
from docportrait.errors import InputError
from docportrait.pipeline.alerting.case_files import HELD, search_cases
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.results import FORGOTTEN
from docportrait.pipeline.jobs.assess import assess_outbox
from docportrait.pipeline.jobs.erase import Erasure, count_results, erase_results
from docportrait.pipeline.jobs.mentions import MANAGER, as_manager, is_theirs, names_of
from docportrait.pipeline.jobs.setup import known_users, real_names, stored_identity
from docportrait.pipeline.store.actions import data_of, now, put, where
from docportrait.pipeline.store.model_store import ARTIFACT
from docportrait.pipeline.store.retention import delete_matching, sweep_artifacts
from docportrait.pipeline.store.user_days import Assessment
from docportrait.sources.identity import Identity
from docportrait.text.unicode import valid_unicode

_ABOUT_A_USER = (
    "alerts", "tickets", "verdicts", "cases", "notifications", "suppressions", "watchlist", "users", "portraits",
    "watched", "evidence",
)  # fmt: skip
_EVERYTHING: Json = {"match_all": {}}


def held_about(deployment: Deployment, name: str) -> Erasure:
    """What `forget` would erase, but for mentions in others' evidence, which only reading all of it would find."""
    users, cluster = users_meant(deployment, name), deployment.cluster
    theirs = {"terms": {"user.name": users}}

    def count(suffix: str, query: Json) -> int:
        cluster.refresh(deployment.index(suffix))
        body = {"size": 0, "track_total_hits": True, "query": query}
        return int(cluster.search(deployment.index(suffix), body)["hits"]["total"]["value"])

    held = Counter({f"documents in {deployment.index(suffix)}": count(suffix, theirs) for suffix in _ABOUT_A_USER})
    mentions = {"bool": {"filter": {"terms": {"related.user": users}}, "must_not": theirs}}
    held["mentions in others' alerts"] = count("alerts", mentions) + count("tickets", mentions)
    names = {name, *names_of(deployment, users)}
    managed = {"terms": {MANAGER: sorted(as_manager(deployment, users, names))}}
    held["mentions as a manager"] = count("alerts", managed) + count("users", managed)
    if pseudonyms := deployment.pseudonyms:
        held[f"names in {deployment.index('pseudonyms')}"] = sum(starmap(is_theirs(users, names), pseudonyms.names()))
    models = map(deployment.models.load, deployment.models.keys().values())
    held["models"] = sum(any(user in model.users for user in users) for model in models)
    held[f"results in {deployment.index('scores')}"] = count("scores", {"terms": {"docportrait.user": users}})
    in_sources, left = count_results(deployment, users)
    return Erasure(held + Counter({f"results on {index}": n for index, n in in_sources.items()}), left)


def objections(deployment: Deployment, name: str) -> list[str]:
    """Why the person should not be erased."""
    theirs, verdicts = {"terms": {"user.name": users_meant(deployment, name)}}, deployment.index("verdicts")
    deployment.cluster.refresh(verdicts)
    body = {"query": where(theirs, **{"docportrait.verdict.value": "malicious"}), "_source": False}
    malicious = sorted(hit["_id"] for hits in deployment.cluster.scan(verdicts, body) for hit in hits)
    held = sorted(file.case for file in search_cases(deployment, where(theirs, HELD)))
    return [*(f"{case} is under a legal hold" for case in held), *(f"{a} has the verdict malicious" for a in malicious)]


def require_no_objection(deployment: Deployment, name: str) -> None:
    if found := objections(deployment, name):
        reasons = "".join(f"\n  {reason}" for reason in found)
        raise InputError(f"Nothing was erased, because:{reasons}\nPass --force to erase the person all the same.")


def forget(deployment: Deployment, name: str, *, force: bool = False) -> Erasure:
    """Takes a name in any spelling. It can be repeated."""
    if not force:
        require_no_objection(deployment, name)
    users, erased = users_meant(deployment, name), Counter[str]()
    names = {name, *names_of(deployment, users)}
    # First, so that neither a rescore nor a record that is still on its way brings the person back.
    state = deployment.state.update(
        lambda state: replace(state, forgotten=state.forgotten | {state.user_hash(user): now() for user in users})
    )
    with lease(deployment.cache, "forget", wait=True), lease(deployment.cache, "replay", wait=True):
        assess_outbox(deployment, _EVERYTHING)
        with lease(deployment.cache, "assess", wait=True), lease(deployment.cache, "task:label", wait=True):
            spellings = as_manager(deployment, users, names)
            erased["mentions as a manager"] = sum(_as_manager(deployment, s, spellings) for s in ("alerts", "users"))
            for user in users:
                erased += _from_own_indices(deployment, user)
            erased["mentions in others' evidence"] = _from_evidence(deployment, spellings)
    deployment.cache.clear("floods:")
    # A record keeps a status, because without one it would be scored again.
    blank = {"status": FORGOTTEN, "deployment": state.tag()}

    def erase(cluster: Cluster, hits: Sequence[Json]) -> list[str]:
        return update_in_place(cluster, hits, [dict.fromkeys(in_place(hit)) | blank for hit in hits], refresh=True)

    erased[f"results in {deployment.index('scores')}"] = _from_sidecar(deployment, users, blank)
    if pseudonyms := deployment.pseudonyms:  # last, since a second try needs the names
        erased[f"names in {deployment.index('pseudonyms')}"] = pseudonyms.erase(_EVERYTHING, is_theirs(users, names))
    in_sources, left = erase_results(deployment, erase, users)
    return Erasure(erased + Counter({f"results on {index}": count for index, count in in_sources.items()}), left)


def users_meant(deployment: Deployment, name: str) -> list[str]:
    """More than one if [identity] has changed since the person's accesses were stored."""
    name, present = valid_unicode(name), Identity(deployment.config.identity)
    stored, user = Identity(stored_identity(deployment.state.get(0), deployment.key)), present.user(name)
    known = real_names(deployment, known_users(deployment))
    meant = {user, stored.user(name), *(each for each in known if present.user(each) == user)}
    return sorted(set(map(deployment.alias_of, meant)))


def _from_own_indices(deployment: Deployment, user: str) -> Counter[str]:
    theirs = where(**{"user.name": user})
    erased = Counter(
        {f"documents in {deployment.index(s)}": delete_matching(deployment, s, theirs) for s in _ABOUT_A_USER}
    )
    erased["mentions in others' alerts"] = sum(_from_alerts(deployment, s, user) for s in ("alerts", "tickets"))
    erased["models"] = _from_models(deployment, user)
    return erased


def _from_sidecar(deployment: Deployment, users: list[str], blank: Json) -> int:
    cluster, index, count = deployment.cluster, deployment.index("scores"), 0
    cluster.refresh(index)
    for hits in cluster.scan(
        index, {"query": {"terms": {"docportrait.user": users}}, "_source": ["docportrait.source"]}
    ):
        cluster.write([put(index, hit["_id"], {"docportrait": in_place(hit) | blank}) for hit in hits], refresh=True)
        count += len(hits)
    return count


def _from_alerts(deployment: Deployment, suffix: str, user: str) -> int:
    updates = []
    for hits in deployment.cluster.scan(deployment.index(suffix), {"query": where(**{"related.user": user})}):
        for hit in hits:
            lists = {"docportrait": "colleagues", "related": "user"}
            kept = {top: {key: [n for n in hit["_source"][top][key] if n != user]} for top, key in lists.items()}
            updates.append(_update(hit, kept))
    deployment.cluster.write(updates, refresh=True)
    return len(updates)


def _as_manager(deployment: Deployment, suffix: str, spellings: Collection[str]) -> int:
    cluster, index = deployment.cluster, deployment.index(suffix)
    cluster.refresh(index)
    blank = {"docportrait": {"person": {"manager": None}}}
    managed = {"query": {"terms": {MANAGER: sorted(spellings)}}}
    updates = [_update(hit, blank) for hits in cluster.scan(index, managed) for hit in hits]
    cluster.write(updates, refresh=True)
    return len(updates)


def _from_evidence(deployment: Deployment, spellings: Collection[str]) -> int:
    count, kinds = 0, {"evidence": list[Scored], "assessment": Assessment}
    for kind, shape in kinds.items():
        for hits in deployment.cluster.scan(deployment.index("evidence"), {"query": where(kind=kind)}, size=200):
            updates = []
            for hit in hits:
                value: object = unpack(shape, data_of(hit))
                # Not against the stored bytes, which may spell the same value otherwise.
                if (data := pack(_without(value, spellings))) != pack(value):
                    updates.append(_update(hit, {"data": b64encode(data).decode()}))
            deployment.cluster.write(updates)
            count += len(updates)
    return count


def _without(value: Any, spellings: Collection[str]) -> Any:
    """Others' evidence names a person as the colleague whom a document suits, as its owner, or as a manager."""
    if isinstance(value, list | tuple):
        return type(value)(_without(item, spellings) for item in value)
    if isinstance(value, dict):
        return {key: _without(item, spellings) for key, item in value.items()}
    if not isinstance(value, Struct):
        return value
    fields = {name: _without(item, spellings) for name, item in asdict(value).items()}
    fields |= {name: "" for name in ("colleague", "owner", "manager") if fields.get(name) in spellings}
    if "colleagues" in fields:
        fields["colleagues"] = tuple(name for name in fields["colleagues"] if name not in spellings)
    return replace(value, **fields)


def _from_models(deployment: Deployment, user: str) -> int:
    store, keys, entries = deployment.model_store, {"": ""}, deployment.models.entries()
    for entry in entries:
        (keys[entry["key"]],) = store.put([model_without(store, deployment.models.load(entry["key"]), user)])
        store.flush()
    deployment.models.amend({e["day"]: {"key": keys[e["key"]], "parent": keys.get(e["parent"], "")} for e in entries})
    sweep_artifacts(deployment, _EVERYTHING)
    deployment.cache.clear(f"{ARTIFACT}:")
    return sum(old != new for old, new in keys.items())


def _update(hit: Json, fields: Json) -> Action:
    return {"update": {"_index": hit["_index"], "_id": hit["_id"]}}, {"doc": fields}
