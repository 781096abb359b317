"""Live scoring. It takes the newest model that is not after a record's day, and never waits for a fit."""

from more_itertools import consecutive_groups

from docportrait.cache.client import DAY
from docportrait.cache.lease import is_held, lease
from docportrait.pipeline.backlog import HORIZON_DAYS, Manner
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment import floods
from docportrait.pipeline.enrichment.enrich import enrich_stretch, enrich_untimely
from docportrait.pipeline.enrichment.pending import Pending
from docportrait.pipeline.enrichment.records import Span
from docportrait.pipeline.store.actions import now
from docportrait.pipeline.store.models import newest_key
from docportrait.sources.source import Source


def first_live_day(deployment: Deployment) -> int:
    """Today, or yesterday for as long as its last records are still expected."""
    return deployment.day_of(now() - int(deployment.config.service.refit_after_minutes * 60_000))


def replayed_days(models: dict[int, str]) -> list[int]:
    """The days that a replay has been through. Records of other past days wait for one, since it fits as it goes."""
    return sorted(models)[:-1]


def score_fresh(deployment: Deployment, name: str) -> None:
    started, source = now(), deployment.sources[name]
    with lease(deployment.cache, f"fresh:{name}") as mine:
        if mine and _round(deployment, source, [_live(deployment)], floods.lane(deployment, source, slow=False)):
            deployment.cache.update("caught_up", {name: started}, 30 * DAY)


def score_floods(deployment: Deployment) -> None:
    for source in deployment.sources.values():
        if (lane := floods.lane(deployment, source, slow=True)).accounts:
            _round(deployment, source, [_live(deployment)], lane)


def score_late(deployment: Deployment) -> None:
    first, days = first_live_day(deployment), replayed_days(deployment.models.keys())
    if is_held(deployment.cache, "write-back"):  # a replay has listed the models of days that it is still writing
        return
    runs = map(list, consecutive_groups(day for day in days if first - HORIZON_DAYS <= day < first))
    spans = [Span(deployment.start_of(run[0]), deployment.start_of(run[-1] + 1)) for run in runs]
    for source in deployment.sources.values():
        _round(deployment, source, spans, None)
    enrich_untimely(deployment, Manner(live=True))


def _live(deployment: Deployment) -> Span:
    return Span(deployment.start_of(first_live_day(deployment)), deployment.start_of(deployment.today() + 1))


def _round(deployment: Deployment, source: Source, spans: list[Span], lane: floods.Lane | None) -> bool:
    pending, manner = Pending(deployment, source, lane=lane), Manner(live=True, lane=lane)
    days = sorted(pending.days(spans).items(), reverse=True)
    models = deployment.models.keys() if days else {}
    # A round takes only the newest few batches, so that after an outage fresh records do not wait behind the rest.
    most = max(deployment.broker.processes() // 2, 2)
    return all(enrich_stretch(pending, stretch, day, newest_key(models, day), manner, most) for day, stretch in days)
