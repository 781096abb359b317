"""The notification task: finds each target's unsent messages, stores them, and then delivers them."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from more_itertools import map_reduce
from msgspec.structs import replace

from docportrait.cache.client import DAY
from docportrait.cluster.client import Json
from docportrait.notify_settings import NotifySettings, by_name
from docportrait.pipeline.alerting.alerts import QUEUED, search_alerts
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.notify import messages
from docportrait.pipeline.notify.delivery import INVALID, is_valid, send
from docportrait.pipeline.notify.messages import Event, Message
from docportrait.pipeline.notify.store import AlertNotice, MessageStore, Progress, failing
from docportrait.pipeline.store.actions import now, where

log = logging.getLogger(__name__)
MARKED_RISE = 10  # the rise in risk, in points, that causes another message
_MINUTE = 60_000
_OVERLAP = 10 * _MINUTE  # allows for clock skew and slow writes
_FRESH = 2 * _MINUTE  # the maximum age of a heartbeat
_FIRST_PAUSE, _LONGEST_PAUSE = 2500, 30_000
_ROUND_SECONDS = 20
_OUTAGE = "cluster-outage"  # the Redis key for when an outage began, and which targets were notified


def announce(deployment: Deployment) -> None:
    """Notifies all targets, each in its own thread so that one that hangs holds up no other."""
    if targets := by_name(deployment.config.notify):
        outage = deployment.cache.table(_OUTAGE)
        with ThreadPoolExecutor(len(targets)) as pool:
            list(pool.map(partial(_serve, deployment, _heartbeat(deployment), outage), targets, targets.values()))
        deployment.cache.delete([_OUTAGE] if outage else [])


def announce_outage(deployment: Deployment) -> None:
    """Notifies the targets directly of a lasting cluster outage, since messages cannot be stored then."""
    outage = deployment.cache.table(_OUTAGE) or {":since": str(now())}
    message = messages.about_health(deployment, int(outage[":since"]), ["The cluster does not answer."])
    if now() - int(outage[":since"]) >= _LONGEST_PAUSE:
        for name, target in by_name(deployment.config.notify).items():
            if target.health and name not in outage and not send(target, message):
                outage[name] = "told"
    deployment.cache.update(_OUTAGE, outage, DAY)


def _serve(
    deployment: Deployment, heartbeat: Json | None, outage: dict[str, str], name: str, target: NotifySettings
) -> None:
    store, started = MessageStore(deployment, name), now()
    progress = (stored := store.progress()) or Progress(started)
    if target.alerts:
        store.add(_about_alerts(deployment, store, target, progress.checked - _OVERLAP))
    if started - progress.checked > _MINUTE:
        progress = replace(progress, checked=started)
    if name in outage:
        progress = replace(progress, unhealthy_since=progress.unhealthy_since or int(outage[":since"]))
    if target.health and heartbeat:
        problems = heartbeat["docportrait"]["health"]["problems"]
        problems = [problem for problem in problems if not problem.startswith(failing(name))]
        if bool(problems) != bool(progress.unhealthy_since):
            since = progress.unhealthy_since or heartbeat["@timestamp"]
            store.add([(messages.about_health(deployment, since, problems), None)])
            progress = replace(progress, unhealthy_since=since if problems else None)
    if progress != stored:
        store.save(stored := progress)
    if started >= progress.retry_at:
        progress = _deliver(deployment, store, name, target, progress)
    if progress != stored:
        store.save(progress)


def _about_alerts(
    deployment: Deployment, store: MessageStore, target: NotifySettings, since: int
) -> Iterator[tuple[Message, AlertNotice]]:
    """Builds one message for each ticket, however many days join it, and another whenever its risk rises markedly."""
    recent = {"range": {"docportrait.notice.at": {"gte": since, "format": "epoch_millis"}}}
    risky = {"range": {"docportrait.notice.risk": {"gte": target.min_risk}}}
    alerts = search_alerts(deployment, where(recent, risky, {"terms": {"docportrait.state": QUEUED}}))
    told = store.told({alert["docportrait"]["case"] for alert in alerts}) if alerts else []
    risks, cases = map_reduce(told, lambda one: one.ticket, lambda one: one.risk), {one.case for one in told}
    for ticket, days in map_reduce(alerts, _ticket).items():
        alert = max(days, key=lambda alert: alert["docportrait"]["notice"]["risk"])
        risk, case, earlier = (
            alert["docportrait"]["notice"]["risk"],
            alert["docportrait"]["case"],
            risks.get(ticket, []),
        )
        if not earlier or risk >= max(earlier) + MARKED_RISE:
            event: Event = "rise" if earlier else "reopened" if "@" in ticket or case in cases else "new"
            name = messages.message_id(deployment, ticket, *[round(risk)] * bool(earlier))
            yield messages.about_alert(deployment, name, event, alert, risk), AlertNotice(ticket, case, risk)


def _ticket(alert: Json) -> str:
    """Returns the key that groups messages.

    New evidence after a verdict is notified even if its ticket is already open.
    """
    own = alert["docportrait"]
    return f"{alert['event']['id']}@{own['reopened']}" if own["reopened"] else str(own["ticket"])


def _heartbeat(deployment: Deployment) -> Json | None:
    """Returns the newest heartbeat, if it is recent."""
    query = {"range": {"@timestamp": {"gte": now() - _FRESH, "format": "epoch_millis"}}}
    body = {"size": 1, "query": query, "sort": [{"@timestamp": "desc"}]}
    hits = deployment.cluster.search(deployment.index("health"), body)["hits"]["hits"]
    return next((hit["_source"] for hit in hits), None)


def _deliver(
    deployment: Deployment, store: MessageStore, name: str, target: NotifySettings, progress: Progress
) -> Progress:
    deadline, failure = time.monotonic() + _ROUND_SECONDS, None if is_valid(target) else INVALID
    for message in store.waiting():
        if time.monotonic() > deadline or (failure and not failure.of_the_message):
            break
        if failed := send(target, message):
            failure = failed
        else:
            store.delivered(message)
    # A digest is made when it is sent, so that it is never stale, and names nobody who has since been forgotten.
    today, clock = deployment.today(), datetime.now(ZoneInfo(deployment.config.zone)).time()
    due = today - (clock < target.digest) if target.digest else 0
    if due > (progress.digest_day or today - 1) and not (failure and not failure.of_the_message):
        if failed := send(target, messages.digest(deployment, due, target.min_risk)):
            failure = failed
        else:
            progress = replace(progress, digest_day=due)
    if failure is None:
        return replace(progress, failures=0, failure="", retry_at=0)
    log.warning("%s %s.", failing(name), failure.reason)
    pause = min(_FIRST_PAUSE << min(progress.failures, 10), _LONGEST_PAUSE)
    return replace(progress, failures=progress.failures + 1, failure=failure.reason, retry_at=now() + pause)
