"""Gives an old result the fields that today's have: the deployment, and what it says of its access. Its score stays."""

from collections.abc import Sequence
from typing import NamedTuple

from more_itertools import map_reduce
from msgspec.structs import replace

from docportrait.cluster.client import Json
from docportrait.cluster.raw import in_place
from docportrait.cluster.writeback import CHANGED, GONE, WRITTEN
from docportrait.detection.access import Access
from docportrait.errors import UnavailableError
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment import records, results
from docportrait.pipeline.enrichment.access_fields import access_fields, detail_fields
from docportrait.pipeline.store.actions import where
from docportrait.pipeline.store.upgrade.convert import update
from docportrait.pipeline.store.user_days import UserDays
from docportrait.sources.paths import split_path
from docportrait.sources.source import Source

OF_AN_ACCESS = ("scored", "learning")


class OldResult(NamedTuple):
    hit: Json  # its record
    fields: Json  # empty if the record has none
    sidecar: Json | None  # its document, if it is not in place


def find_results(deployment: Deployment, source: Source, hits: Sequence[Json]) -> list[OldResult]:
    """Also those that the upgrade has already completed, but none of another deployment."""
    ids = [results.sidecar_id(source.name, hit) for hit in hits]
    sidecar, tags = deployment.cluster.get_many(deployment.index("scores"), ids), deployment.state.get().tags
    whole: dict[str, Json | None] = {}
    if source.read_only:  # it may once have been written to, and its pages hold only a part of each result
        places = [records.place_of(hit) for hit in hits if in_place(hit)]
        whole = dict(zip(places, records.fetch(deployment, source, places), strict=True))
    found = []
    for hit, beside in zip(hits, sidecar, strict=True):
        fields = in_place(beside or whole.get(records.place_of(hit)) or hit)
        found.append(OldResult(hit, fields if fields.get("deployment", tags[0]) in tags else {}, beside))
    return found


def complete(deployment: Deployment, source: Source, found: Sequence[tuple[OldResult, Access]]) -> list[Json]:
    """Returns the records whose results are in the sidecar index. One whose index is now blocked gets a copy there."""
    state, todo = deployment.state.get(), [(old, access) for old, access in found if "deployment" not in old.fields]
    direct = [results.Result(old.hit, old.fields["status"], a, kept=old.fields) for old, a in todo if not old.sidecar]
    outcomes = results.write(deployment, source, direct, state, refresh=False)
    if CHANGED in outcomes:
        raise UnavailableError(f"Something else is changing the records of {source.index}.")
    deployment.cluster.write([update(old.sidecar, _fields(a, state.tag())) for old, a in todo if old.sidecar])
    if copied := [result.hit for result, why in zip(direct, outcomes, strict=True) if why not in (WRITTEN, GONE)]:
        deployment.cluster.refresh(deployment.index("scores"))
    return [*copied, *(old.hit for old, _ in found if old.sidecar)]


def complete_orphans(deployment: Deployment) -> None:
    """Those in the sidecar index whose records are gone. The evidence has what is still known of their accesses."""
    cluster, index, tag = deployment.cluster, deployment.index("scores"), deployment.state.get().tag()
    cluster.refresh(index)
    untagged = {"bool": {"must_not": {"exists": {"field": "docportrait.deployment"}}}}
    body = {"query": where(untagged, {"terms": {"docportrait.status": OF_AN_ACCESS}}), "sort": ["@timestamp"]}
    for hits in cluster.scan(index, body, size=500):
        by_day = map_reduce(hits, lambda hit: (deployment.day_of(hit["_source"]["@timestamp"]), _user(hit)))
        actions = []
        for some, (evidence, _) in zip(by_day.values(), UserDays(deployment).evidence(list(by_day)), strict=True):
            known = [scored.access for scored in evidence]
            actions += [update(hit, _fields(_access_of(hit, known), tag)) for hit in some]
        cluster.write(actions)


def _access_of(hit: Json, known: Sequence[Access]) -> Access:
    own, file, time = in_place(hit), hit["_source"]["file"], hit["_source"]["@timestamp"]
    name, path = file["name"], file["path"] or ""
    same = [access for access in known if (access.name, access.path) == (name, path)]
    if exact := [access for access in same if access.record == own["record"]]:
        return exact[0]
    document, folder = (same[0].document, same[0].folder) if same else (path or own["document"], split_path(path)[0])
    access = Access(_user(hit), time, 0, 0, own["source"], own["record"], document, name, path, folder)
    return replace(access, action="unknown")


def _fields(access: Access, tag: str) -> Json:
    return {"docportrait": access_fields(access) | detail_fields(access) | {"deployment": tag}}


def _user(hit: Json) -> str:
    return str(hit["_source"]["user"]["name"])
