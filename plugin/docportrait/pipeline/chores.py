"""The recurring jobs of live mode, and the guard that each runs under."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from docportrait.cache.broker import BULK, URGENT
from docportrait.cache.client import DAY
from docportrait.cache.lease import is_held, lease
from docportrait.errors import DocportraitError
from docportrait.pipeline import live
from docportrait.pipeline.alerting.labels import label_models
from docportrait.pipeline.alerting.security import read_security
from docportrait.pipeline.assessment import assess_marked
from docportrait.pipeline.backlog import HORIZON_DAYS, Request, backlog, refresh_sources
from docportrait.pipeline.catch_up import catch_up
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.monitoring.health import beat
from docportrait.pipeline.store import ledger, marks
from docportrait.pipeline.store.retention import prune

log = logging.getLogger(__name__)
_CRASHES = 3  # in a row; then a chore is set aside
_ASIDE_SECONDS = 3600


@dataclass(frozen=True)
class Chore:
    job: Callable[[Deployment], object]
    seconds: float  # between starts
    rest: float = 0  # times its own processor time, so that a large deployment does it less often
    priority: int = BULK


def _refit(deployment: Deployment) -> None:
    """Replays the past days that are not done, and then fits today's model."""
    if is_held(deployment.cache, "backfill"):
        return
    first, models = live.first_live_day(deployment), deployment.models.keys()
    request = Request(list(deployment.sources), deployment.start_of(first - HORIZON_DAYS), deployment.start_of(first))
    replayed = live.replayed_days(models)
    days = [day for day, stretches in backlog(deployment, request).items() if day not in replayed or not stretches]
    # A model is never changed, so none is made while there is nothing to learn from.
    due = first not in models and bool(models or days or ledger.first_day(deployment, {"lt": first}) is not None)
    if days or due:
        start = deployment.start_of(min(days, default=first - 1))
        if catch_up(deployment, replace(request, start=start, refit=first if due else None)) < request.end:
            deployment.broker.send("chore", "refit", priority=BULK)


def _assess(deployment: Deployment) -> None:
    """A replay assesses its own days, once each is whole."""
    mine = {
        "bool": {"should": [{"term": {"live": True}}, {"range": {"day": {"gte": live.first_live_day(deployment)}}}]}
    }
    if not is_held(deployment.cache, "assess"):
        assess_marked(deployment, mine, deployment.models.keys(), live=True)


CHORES = {
    "late": Chore(live.score_late, 3, rest=3),
    "floods": Chore(live.score_floods, 1),
    "assess": Chore(_assess, 5, rest=4),
    "refit": Chore(_refit, 5),
    "label": Chore(label_models, 30),
    "heartbeat": Chore(beat, 30, priority=URGENT),
    "verdicts": Chore(read_security, 60),
    "prune": Chore(prune, DAY / 4),
}


def do_chore(deployment: Deployment, name: str) -> None:
    """Counts a try before it starts, so that a chore that kills its process is set aside too."""
    chore, cache = CHORES[name], deployment.cache
    with lease(cache, f"chore:{name}", rest=chore.rest) as mine:
        if not mine:
            return
        if int(cache.table(f"crashes:{name}").get("count", 0)) >= _CRASHES:
            cache.update("troubles", {name: f"The {name} job keeps crashing and is set aside. See the log."}, DAY)
            return
        cache.add(f"crashes:{name}", {"count": 1}, _ASIDE_SECONDS)
        trouble = ""
        try:
            chore.job(deployment)
        except DocportraitError as error:  # not a crash: its cause lies outside, and may pass
            trouble = f"The {name} job failed: {error}"
            log.warning("%s", trouble)
        cache.delete([f"crashes:{name}"])
        cache.update("troubles", {name: trouble}, DAY)


def finish_backfill(deployment: Deployment, request: Request) -> None:
    """Assesses the accesses whose own time lay beyond the last day replayed, labels, and makes it all searchable."""
    beyond = {"range": {"day": {"gte": deployment.day_of(request.start)}}}
    if marks.waiting(deployment, beyond):
        assess_marked(deployment, beyond, deployment.models.keys(refresh=True), live=True)
    with lease(deployment.cache, "chore:label", wait=True):
        label_models(deployment)
    refresh_sources(deployment)
    deployment.cluster.refresh(f"{deployment.config.name}-*")
