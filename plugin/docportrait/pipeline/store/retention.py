"""Deletes what is past its retention, by the time of writing."""

from docportrait.cluster.client import Json
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.store.actions import now, remove, unchanged, where
from docportrait.pipeline.store.models import entry_id
from docportrait.pipeline.store.shelf import pieces_of

_DAY = 86_400_000


def prune(deployment: Deployment) -> None:
    days = deployment.config.retention
    kept_for = {
        **dict.fromkeys(("alerts", "tickets", "verdicts", "users", "watched"), days.alerts),
        **dict.fromkeys(("scores", "evidence", "terms", "words", "portraits"), days.scores),
        "health": days.health,
    }
    for suffix, age in kept_for.items():
        delete_matching(deployment, suffix, _older_than(age))
    delete_matching(deployment, "suppressions", _older_than(days.alerts, "docportrait.suppression.until"))
    # The newest model stays whatever its age: the next one comes from it.
    *older, _ = deployment.models.entries(refresh=True) or [{}]
    expired = [entry for entry in older if entry["event"]["ingested"] < now() - days.models * _DAY]
    deployment.cluster.write([remove(deployment.index("models"), entry_id(entry["day"])) for entry in expired])
    sweep_parts(deployment, _older_than(1))  # a fit that is under way has parts that no model lists yet


def sweep_parts(deployment: Deployment, which: Json) -> None:
    """Deletes the matching parts that no model needs."""
    index, models, keys = deployment.index("models"), deployment.models.keys(refresh=True), set()
    for key in models.values():
        keys |= {key, *deployment.models.load(key).keys()}
    deployment.shelf.evict(models[day] for day in sorted(models)[:-1])
    needed = {piece for key in keys for piece in pieces_of(key)}
    body = {"query": where(which, kind="part"), "_source": False, "seq_no_primary_term": True}
    for page in deployment.cluster.scan(index, body):
        # A part that a new model has just stored again has another sequence number, and stays.
        deployment.cluster.write([({"delete": unchanged(hit)}, None) for hit in page if hit["_id"] not in needed])


def delete_matching(deployment: Deployment, suffix: str, query: Json) -> int:
    index, count = deployment.index(suffix), 0
    deployment.cluster.refresh(index)
    for page in deployment.cluster.scan(index, {"query": query, "_source": False, "seq_no_primary_term": True}):
        deployment.cluster.write([({"delete": unchanged(hit)}, None) for hit in page], refresh=True)
        count += len(page)
    return count


def _older_than(days: int, field: str = "event.ingested") -> Json:
    return {"range": {field: {"lt": now() - days * _DAY, "format": "epoch_millis"}}}
