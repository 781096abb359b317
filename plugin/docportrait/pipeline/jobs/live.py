"""The periodic tasks of live mode. Scoring takes the newest model that is not after a record's day, and never waits.

A task that returns a bool says whether it found work.
"""

from typing import NamedTuple

from docportrait.cache import workers
from docportrait.cache.broker import BULK, LIVE
from docportrait.cache.client import DAY
from docportrait.cache.lease import is_held
from docportrait.errors import DocportraitError
from docportrait.pipeline.deployment import HORIZON_DAYS, Deployment
from docportrait.pipeline.enrichment.floods import flooding
from docportrait.pipeline.enrichment.pending import Pending
from docportrait.pipeline.fan_out import give_way
from docportrait.pipeline.jobs.assess import assess_outbox
from docportrait.pipeline.jobs.catch_up import batches, begin_repair, replay_batch
from docportrait.pipeline.jobs.plan import plan, spans_of
from docportrait.pipeline.jobs.score import Options, score_day, score_invalid
from docportrait.pipeline.jobs.setup import require_current
from docportrait.pipeline.store import outbox
from docportrait.pipeline.store.actions import now
from docportrait.pipeline.store.models import scoring_key


class _Round(NamedTuple):
    found: bool  # whether there were pending records
    finished: bool  # whether all of them were scored


def poll(deployment: Deployment, source: str) -> bool:
    started, done = now(), _round(deployment, source, _live_days(deployment), "fast")
    if done.finished:
        deployment.cache.update("caught_up", {source: started}, 30 * DAY)
    if done.found:
        give_way(deployment)
    return done.found


def score_floods(deployment: Deployment, source: str) -> None:
    if flooding(deployment, deployment.sources[source]):
        _round(deployment, source, _live_days(deployment), "slow")


def score_late(deployment: Deployment, source: str) -> bool:
    """Scores late records.

    Days from the last replayed one on, and days under repair, are left to a replay, which also refits.
    """
    first, state = deployment.first_live_day(), deployment.state.get(0)
    days = range(first - HORIZON_DAYS, min(first, state.last_day))
    late = _round(deployment, source, [day for day in days if not state.is_stale(day)], "")
    score_invalid(deployment, deployment.sources[source], Options(live=True))
    return late.found


def assess(deployment: Deployment, *, wait: bool = False) -> bool:
    """Assesses the live days. A replay assesses its own days, once each is complete."""
    state = deployment.state.get(0)
    final = outbox.between(None, state.stale[0] - 1 if state.stale else state.last_day)
    return assess_outbox(
        deployment, {"bool": {"should": [final, outbox.between(deployment.first_live_day(), None)]}}, wait=wait
    )


def refit(deployment: Deployment) -> bool:
    """Replays the past days that are not done, and then fits today's model."""
    if is_held(deployment.cache, "backfill"):
        return True
    first = deployment.first_live_day()
    planned = plan(deployment, deployment.start_of(first - HORIZON_DAYS), deployment.start_of(first), scheduled=True)
    begin_repair(deployment, planned)
    for days in batches(planned, Options()) if planned.sources else ():
        if is_held(deployment.cache, "backfill"):
            return True
        require_current(deployment)
        replay_batch(deployment, planned, days, Options())
    if planned.problems:
        raise DocportraitError(" ".join(planned.problems))
    return bool(planned.days)


def _live_days(deployment: Deployment) -> list[int]:
    return list(range(deployment.first_live_day(), deployment.today() + 1))


def _round(deployment: Deployment, source: str, days: list[int], lane: str) -> _Round:
    pending, options = Pending(deployment, deployment.sources[source], lane=lane), Options(live=True, lane=lane)
    found = sorted(pending.days(spans_of(deployment, days)).items(), reverse=True)
    if not found:
        return _Round(found=False, finished=True)
    # A round takes only the newest few ranges, so that after an outage fresh records do not wait behind the rest.
    models, most = (
        deployment.models.keys(),
        max(workers.processes(deployment.cache, LIVE if lane == "fast" else BULK) // 2, 2),
    )
    left = (score_day(pending, day, bucket, scoring_key(models, day), options, most) for day, bucket in found)
    return _Round(found=True, finished=not any(left))
