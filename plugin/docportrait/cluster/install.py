"""What `install` puts into the cluster, and `uninstall` takes out. Each step says what it did, a line a change."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from docportrait.cluster import engines
from docportrait.cluster.blockers import UNMAPPED, prepare, write_blockers
from docportrait.cluster.client import Cluster, Json, RefusedError
from docportrait.cluster.mappings import AUDIT, covers, own_indices
from docportrait.errors import InputError

SHARDS = {"number_of_shards": 1, "auto_expand_replicas": "0-1"}


def require_source(cluster: Cluster, pattern: str) -> None:
    reply = cluster.search(pattern, {"size": 0, "track_total_hits": False}, ignore_unavailable=True)
    if not reply["_shards"]["total"]:
        raise InputError(
            f"No index, alias or data stream matches the source {pattern!r} at {cluster.settings.url}. "
            "Correct its `index` in the config, give the account the right to read it, or load its records first."
        )


def create_indices(cluster: Cluster, name: str, dry_run: bool = False) -> list[str]:
    """Creates the missing ones, adds new fields to the others, and says what it did."""
    bodies = own_indices(name)
    marks = cluster.marks(list(bodies))
    if foreign := [index for index, mark in marks.items() if not mark]:
        raise InputError(
            f"The name of an own index is taken by {', '.join(foreign)}, which `docportrait install` did not make. "
            "Choose another `name` in the config, or delete that index if nobody needs it."
        )
    done = [f"{'keep' if index in marks else 'create'} index {index}" for index in bodies]
    if dry_run:
        return done
    audit = f"{name}-{AUDIT}"
    with ThreadPoolExecutor(8) as threads:  # the cluster then starts their shards together
        list(threads.map(lambda index: create_index(cluster, index, bodies[index]), bodies.keys() - marks.keys()))
    for index in marks:
        # On Serverless, the right to change the audit trail's mapping would also allow deleting it.
        if index != audit or not covers(_mapping(cluster, index), bodies[index]["mappings"]):
            cluster.request("PUT", f"{index}/_mapping", bodies[index]["mappings"])
    try:
        for index in marks:  # an older release may have made it without these
            if settings := _but_shards(bodies[index]["settings"]):
                cluster.request("PUT", f"{index}/_settings", settings, preserve_existing=True)
        tuned = ",".join(index for index in bodies if index != audit)
        cluster.request("PUT", f"{tuned}/_settings", engines.quick_refresh(cluster.engine))
    except RefusedError as error:  # a hosted cluster may keep such settings to itself
        done.append(f"could not tune the indices, so a backfill will be slower: {error.reason}")
    return done


def create_index(cluster: Cluster, index: str, body: Json) -> None:
    """A cluster that balances three zones demands three copies. Serverless takes no setting for shards or replicas."""
    asked = body.get("settings", {})
    bare = _but_shards(asked)
    for settings in (asked, asked | {"auto_expand_replicas": "0-2"}, bare):
        try:
            cluster.request("PUT", index, body | {"settings": settings})
            return
        except RefusedError as error:
            if error.status != 400 or settings is bare:
                raise


def _but_shards(settings: Json) -> Json:
    return {key: value for key, value in settings.items() if key not in SHARDS}


def _mapping(cluster: Cluster, index: str) -> Json:
    mapping: Json = cluster.request("GET", f"{index}/_mapping")[index]["mappings"]
    return mapping


def delete_indices(cluster: Cluster, name: str, dry_run: bool = False) -> list[str]:
    """An index is ours by its exact name and its mark, never by a prefix."""
    marks = cluster.marks(list(own_indices(name)))
    ours = sorted(index for index, mark in marks.items() if mark and mark["name"] == name)
    done, audit = {index: f"delete index {index}" for index in ours}, f"{name}-{AUDIT}"
    # Not with `ignore_unavailable`, under which Elasticsearch would skip what the account may not delete.
    if not dry_run and (others := [index for index in ours if index != audit]):
        cluster.request("DELETE", ",".join(others))
    if not dry_run and audit in ours:
        try:
            cluster.request("DELETE", audit)
        except RefusedError as error:
            if error.status != 403:
                raise
            done[audit] = f"keep index {audit}: only an administrator may delete the audit trail"
    return list(done.values())


def add_fields(cluster: Cluster, pattern: str, dry_run: bool = False) -> list[str]:
    """Makes our fields searchable in the source's present indices, where they can be updated."""
    before = write_blockers(cluster, pattern)
    after = before if dry_run else prepare(cluster, pattern)
    groups = defaultdict(list)
    for index, reason in sorted(after.items()):
        if reason not in (None, UNMAPPED):
            groups[f"leave {{}} alone and keep the scores apart, because {reason}"].append(index)
        else:
            groups["add the fields to {}" if before.get(index) else "keep the fields of {}"].append(index)
    return [line.replace("{}", _some(indices), 1) for line, indices in groups.items()]


def _some(indices: list[str]) -> str:
    return ", ".join(indices) if len(indices) <= 3 else f"{indices[0]} and {len(indices) - 1:,} more indices"
