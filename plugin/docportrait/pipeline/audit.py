"""The audit trail, `<name>-audit`: who did what about whom, when and why."""

import os
import pwd
import socket
import uuid
from collections.abc import Iterable, Iterator
from typing import Literal

from more_itertools import always_iterable

from docportrait.cluster.account import authenticated_account
from docportrait.cluster.client import Json
from docportrait.errors import DocportraitError
from docportrait.pipeline.alerting.case_files import HELD, search_cases
from docportrait.pipeline.alerting.ecs import ECS_VERSION, stamp
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.store.actions import now, where
from docportrait.pipeline.store.state import State
from docportrait.sources.names import without_name
from docportrait.text.unicode import valid_unicode

Action = Literal["view", "export", "reveal", "judge", "update", "suppress", "lift", "watch", "unwatch", "erase"]

_ECS_TYPES = {"view": "access", "export": "access", "reveal": "access", "erase": "deletion"}
_TARGET = "user.target.name"
_HASHED = "hash-"


def actor_of(deployment: Deployment) -> tuple[str, bool]:
    """Who runs this process, and whether the cluster authenticated them."""
    if account := authenticated_account(deployment.cluster):
        return account, True
    try:
        return pwd.getpwuid(os.getuid()).pw_name, False  # not the environment's USER, which the caller can set
    except KeyError:
        return f"uid {os.getuid()}", False


def record(
    deployment: Deployment,
    action: Action,
    command: str,
    users: str | Iterable[str] | None = None,
    why: str = "",
    details: str = "",
) -> str:
    """Call it before acting: it raises if the entry cannot be written. Returns the actor."""
    if deployment.key:  # who has set one must not be shown real names
        deployment.require_key(deployment.state.get())
    index, (actor, authenticated) = deployment.index("audit"), actor_of(deployment)
    targets = sorted(set(filter(None, always_iterable(users))))
    key, moment = uuid.uuid4().hex, stamp()  # random, so that who may not read an entry cannot overwrite it
    event = {"id": key, "ingested": moment, "kind": "event", "module": "docportrait", "dataset": "docportrait.audit"}
    event |= {"action": action, "type": _ECS_TYPES.get(action, "change"), "reason": valid_unicode(why)}
    entry = {
        "@timestamp": moment,
        "ecs": {"version": ECS_VERSION},
        "event": event,
        "user": {"name": actor, "target": {"name": targets}},
        "host": {"name": socket.gethostname()},
        "docportrait": {
            "audit": {"command": command, "details": valid_unicode(details), "authenticated": authenticated}
        },
    }
    if command == "forget":  # the role that runs it could not take the name out afterwards
        entry = _redacted(entry, targets, deployment.state.get(0))
    try:
        # A conflict is this very entry, sent twice.
        deployment.cluster.write([({"create": {"_index": index, "_id": key}}, entry)], ignore=(409,), refresh=True)
    except DocportraitError as error:
        raise DocportraitError(
            f"Nothing was done, because the audit trail {index} cannot be written. {error}"
        ) from None
    return actor


def record_view(
    deployment: Deployment, command: str, users: str | Iterable[str], why: str = "", details: str = "", **formats: bool
) -> None:
    """With one of the `formats`, such as json=True, it is an export."""
    options = [f"--{name}" for name, chosen in formats.items() if chosen]
    record(deployment, "export" if options else "view", command, users, why, " ".join([details, *options]).strip())


def entries(
    deployment: Deployment, start: int | None, end: int | None, user: str | None, actor: str | None, action: str | None
) -> Iterator[Json]:
    """The newest first. A forgotten user's entries are still found by their name."""
    filters: list[Json] = [{"range": {"@timestamp": {"gte": start, "lt": end, "format": "epoch_millis"}}}]
    if user:
        filters.append({"terms": {_TARGET: [user, _HASHED + deployment.state.get().user_hash(user)]}})
    terms = {field: value for field, value in (("user.name", actor), ("event.action", action)) if value}
    body = {"query": where(*filters, **terms), "sort": [{"@timestamp": "desc"}, {"_seq_no": "desc"}]}
    for hits in deployment.cluster.scan(deployment.index("audit"), body):
        yield from (hit["_source"] for hit in hits)


def prune_trail(deployment: Deployment) -> tuple[int, int]:
    """Deletes the entries that are past their retention, and takes forgotten users' names out of the others.

    Returns both counts. No shipped role may do this, so the cluster may well refuse.
    """
    cluster, index, state = deployment.cluster, deployment.index("audit"), deployment.state.get(0)
    held = {file.user for file in search_cases(deployment, HELD)}
    oldest, deleted, redacted = stamp(now() - deployment.config.retention.audit * 86_400_000), 0, 0
    for hits in cluster.scan(index, {}):
        deletions, changes = [], []
        for hit in hits:
            entry, target = hit["_source"], {"_index": index, "_id": hit["_id"]}
            forgotten = [user for user in entry["user"]["target"]["name"] if _is_erased(state, user, entry)]
            if entry["event"]["ingested"] < oldest and held.isdisjoint(entry["user"]["target"]["name"]):
                deletions.append(({"delete": target}, None))
            elif forgotten:
                changes.append(({"index": target}, _redacted(entry, forgotten, state)))
        cluster.write([*deletions, *changes], refresh=True)
        deleted, redacted = deleted + len(deletions), redacted + len(changes)
    return deleted, redacted


def _is_erased(state: State, user: str, entry: Json) -> bool:
    until = state.forgotten.get(state.user_hash(user))
    return until is not None and entry["@timestamp"] <= stamp(until)


def _redacted(entry: Json, users: list[str], state: State) -> Json:
    """A hash stands for each of these users, so that erasing a person does not hide who looked at them."""
    targets = [_HASHED + state.user_hash(user) if user in users else user for user in entry["user"]["target"]["name"]]
    own = entry["docportrait"]["audit"]
    why, details = (without_name(text, users, "[name]") for text in (entry["event"]["reason"], own["details"]))
    return entry | {
        "event": entry["event"] | {"reason": why},
        "user": entry["user"] | {"target": {"name": targets}},
        "docportrait": {"audit": own | {"details": details}},
    }
