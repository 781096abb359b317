"""Learns people's names ahead of their accesses, since a colleague may open a file that names them first."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from docportrait.cluster.client import Cluster, Json, RefusedError
from docportrait.cluster.values import each_value
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.directory import read_directory
from docportrait.pipeline.store.actions import now
from docportrait.sources.identity import Identity

_FULL_NAMES = ("user.full_name", "user.target.full_name")


def learn_names(deployment: Deployment) -> None:
    """From the directory, `[identity]`, and the values of each source's user fields. Does nothing without a key."""
    if not (pseudonyms := deployment.pseudonyms):
        return
    config, cluster, identity = deployment.config, deployment.cluster, Identity(deployment.config.identity)
    with pseudonyms.masking() as masker:
        if config.directory:
            masker.directory(read_directory(config.directory, config.identity, cluster))
        for user, accounts in config.identity.aliases.items():
            for account in accounts:
                masker.full_name(account.rpartition("\\")[2], masker.user(identity.user(user)))
        for source in deployment.sources.values():
            fields = source.preset.fields["user"]
            for n, field in enumerate(fields):  # the first one that a record has names its user
                first = {"bool": {"filter": source.query, "must_not": [{"exists": {"field": f}} for f in fields[:n]]}}
                for user in filter(None, map(identity.user, distinct_values(cluster, source.index, field, first))):
                    masker.user(user)
        for source in deployment.sources.values():
            for field in (*source.preset.fields["user"], *_FULL_NAMES):
                for name in distinct_values(cluster, source.index, field, {"match_all": {}}):
                    masker.stranger(identity.user(name))
    deployment.state.update(lambda state: replace(state, names_learnt=now()))


def distinct_values(cluster: Cluster, index: str, field: str, query: Json) -> Iterator[str]:
    """None of a field that is mapped only as text, which cannot be listed."""
    for name in (field, f"{field}.keyword"):
        with suppress(RefusedError):
            yield from each_value(partial(cluster.search, index), name, query)
