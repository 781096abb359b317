"""Holds a config against the stored state. The newest config wins, unless it would spoil what is stored."""

import uuid
from collections.abc import Iterator
from functools import partial

import orjson
from msgspec.structs import replace

from docportrait.cache import workers
from docportrait.cluster.client import RefusedError
from docportrait.cluster.install import require_source
from docportrait.cluster.sources import require_date_field, require_no_own_index
from docportrait.cluster.values import each_value
from docportrait.errors import InputError
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment import records
from docportrait.pipeline.enrichment.writers import require_sole_writer, writable_patterns
from docportrait.pipeline.jobs.names import learn_names
from docportrait.pipeline.store.actions import now
from docportrait.pipeline.store.state import State
from docportrait.sources.identity import Identity, IdentitySettings
from docportrait.sources.pseudonym_key import PseudonymKey
from docportrait.sources.source import Reading, Source

_SAMPLE = 1000  # records of each source
_START_AGAIN = "To start again with the new one, install under another `name`, or uninstall first."


def require_ready(deployment: Deployment) -> None:
    """Precedes `run` and `backfill`. Raises, with the fix, if no record could be scored."""
    deployment.cache.require_room()
    deployment.require_installed()
    for source in deployment.sources.values():
        require_source(deployment.cluster, source.index)
    _require_key(deployment, deployment.state.get(0))


def require_usable(deployment: Deployment, source: Source) -> None:
    cluster = deployment.cluster
    require_no_own_index(cluster, source.index, deployment.config.name)
    require_date_field(cluster, source.index, source.time_field)
    if content := source.settings.content:
        try:
            cluster.search(content.index, {"size": 0, "track_total_hits": False})
        except RefusedError as error:
            raise InputError(f"Its content index {content.index} cannot be read: {error.reason}.") from None


def unlike_workers(deployment: Deployment) -> str:
    """Says so if a running worker would give other results than this process, or put them elsewhere."""
    state = deployment.state.get()
    for name, worker in workers.alive(deployment.cache).items():
        if worker.installation not in ("", state.installation):
            return (
                f"The worker {name} serves another cluster with the same `name` and Redis. "
                "Give each deployment a `name` or a Redis database of its own."
            )
        if worker.config != deployment.digest:
            return f"The worker {name} runs with another config or release than this one. Restart it with this config."
    return ""


def require_like_workers(deployment: Deployment) -> None:
    if problem := unlike_workers(deployment):
        raise InputError(problem)


def require_current(deployment: Deployment) -> None:
    """Precedes each job. A process whose config is older than the stored one does no more work."""
    state = deployment.state.get()
    if state.config != deployment.digest:
        if state.adopted > deployment.loaded:
            raise InputError("The config or the release has changed since this process started. Restart it.")
        adopt(deployment)
    elif state.names_learnt < state.adopted:  # workers that were started by `celery`, straight after `install`
        learn_names(deployment)


def require_compatible(deployment: Deployment) -> None:
    """Changes nothing, and works before `install`."""
    config, cluster = deployment.config, deployment.cluster
    for source in deployment.sources.values():
        require_no_own_index(cluster, source.index, config.name)
    state = deployment.state.find() if cluster.marks([deployment.index("state")]) else None
    if state:
        _require_key(deployment, state)
    require_sole_writer(deployment)
    if state is None or (state.zone, stored_identity(state, deployment.key)) == (config.zone, config.identity):
        return
    users = known_users(deployment)
    if state.zone != config.zone and (users or state.replayed):
        raise InputError(
            f"The stored days and alerts are in the zone {state.zone}, and the config says {config.zone}. "
            f'That would count accesses twice. Put zone = "{state.zone}" back. {_START_AGAIN}'
        )
    users = real_names(deployment, users)
    for old, new in _names(deployment, stored_identity(state, deployment.key), users):
        if old != new and old in users:
            raise InputError(
                f"The change to [identity] turns {old!r} into {new!r}, which would split that person's history. "
                f"Undo it, or erase the old name first with `docportrait forget`. {_START_AGAIN}"
            )


def install_state(deployment: Deployment) -> None:
    """Also has the records with the status `failed` tried again."""
    config = deployment.config
    fingerprint = deployment.key.fingerprint if deployment.key else ""
    deployment.state.create(State(config.name, uuid.uuid4().hex[:16], config.zone, {}, key_fingerprint=fingerprint))
    _store(deployment)


def adopt(deployment: Deployment) -> None:
    """Makes this process's config the deployment's, and learns the names that it must mask."""
    if deployment.state.get(0).config != deployment.digest:
        require_compatible(deployment)
        _store(deployment)
    learn_names(deployment)


def stored_identity(state: State, key: PseudonymKey | None) -> IdentitySettings:
    aliases = orjson.loads(key.decrypt(state.encrypted)) if key and state.encrypted else {}
    return IdentitySettings.model_validate(state.identity | aliases)


def real_names(deployment: Deployment, users: set[str]) -> set[str]:
    """Of users as they are stored."""
    if not (users and (pseudonyms := deployment.pseudonyms)):
        return users
    return {name for _, name in pseudonyms.names() if pseudonyms.key.alias("user", name) in users}


def known_users(deployment: Deployment) -> set[str]:
    indices = ",".join(map(deployment.index, ("users", "evidence")))
    deployment.cluster.refresh(indices)
    return set(each_value(partial(deployment.cluster.search, indices), "user.name"))


def _require_key(deployment: Deployment, state: State) -> None:
    """A key can be added for as long as nothing is stored about anybody."""
    if deployment.key and not state.key_fingerprint:
        named = ",".join(map(deployment.index, ("users", "evidence", "scores", "watchlist", "suppressions")))
        deployment.cluster.refresh(named)
        if not deployment.cluster.search(named, {"size": 0})["hits"]["total"]["value"]:
            return
    deployment.require_key(state)


def _store(deployment: Deployment) -> None:
    config, writes = deployment.config, writable_patterns(deployment)
    identity, key = config.identity.model_dump(mode="json"), deployment.key
    encrypted = key.encrypt(orjson.dumps({"aliases": identity.pop("aliases")}).decode()) if key else ""
    settings = {"zone": config.zone, "identity": identity, "encrypted": encrypted, "config": deployment.digest}
    settings["key_fingerprint"] = key.fingerprint if key else ""
    deployment.state.update(
        lambda state: replace(
            state, **settings, adopted=now(), writes=writes, written=sorted({*state.written, *writes})
        )
    )


def _names(deployment: Deployment, before: IdentitySettings, users: set[str]) -> Iterator[tuple[str, str]]:
    """The user whom an account was, and is now: for the spellings that the old settings name, and in new records."""
    config, old = deployment.config, Identity(before)
    new = Identity(config.identity)
    yield from ((user, new.user(user)) for user in sorted(users))
    accounts = [account for others in before.aliases.values() for account in others]
    accounts += [f"{user}@{domain.lstrip('@')}" for domain in before.domains for user in sorted(users)]
    yield from ((old.user(account), new.user(account)) for account in accounts)
    for source in deployment.sources.values():
        newest = {
            "query": source.query,
            "size": _SAMPLE,
            "sort": records.by_time(source, "desc"),
            "_source": records.fields_but_text(source),
        }
        hits = deployment.cluster.search(source.index, newest, **records.SEARCH)["hits"]["hits"]
        was = records.read(Source(source.settings, before, config.zone), hits)
        for one, other in zip(was, records.read(source, hits), strict=True):
            if isinstance(one, Reading) and isinstance(other, Reading):
                yield one.access.user, other.access.user
