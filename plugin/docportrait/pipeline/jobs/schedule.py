"""When each periodic task runs, and the guard that it runs under."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from docportrait.cache.broker import BULK, LIVE
from docportrait.cache.client import DAY
from docportrait.cache.lease import lease
from docportrait.config import Config
from docportrait.errors import DocportraitError, UnavailableError
from docportrait.pipeline.alerting.labels import label_models
from docportrait.pipeline.alerting.security import read_security
from docportrait.pipeline.crashes import attempt, crashes
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.jobs import live
from docportrait.pipeline.jobs.exclusions import dismiss_excluded
from docportrait.pipeline.jobs.names import learn_names
from docportrait.pipeline.jobs.setup import require_current
from docportrait.pipeline.monitoring.health import beat, report_outcome
from docportrait.pipeline.notify.announce import announce, announce_outage
from docportrait.pipeline.store.retention import prune

log = logging.getLogger(__name__)
_QUIET = 30
_CRASHES = 3  # in a row; then it is a problem


@dataclass(frozen=True)
class PeriodicTask:
    run: Callable[..., object]
    seconds: float | None  # between starts; None is `service.poll_seconds`
    queue: str = BULK
    per_source: bool = False  # so that a source that fails holds up no other
    rest: float = 0  # times its own processor time, so that a large deployment does it less often
    idle: float = 0  # more seconds between starts, once `run` has returned False for _QUIET seconds
    most_crashes: int = _CRASHES  # in a row; then it is set aside
    pause: int = 3600  # seconds for which it is
    needed: Callable[[Config], object] = lambda _: True
    on_outage: Callable[[Deployment], None] | None = None  # runs if the cluster does not answer

    def interval(self, config: Config) -> float:
        return self.seconds or config.service.poll_seconds


_SCORING = 30  # crashes: it takes several to narrow one down to its record
PERIODIC = {
    "poll": PeriodicTask(live.poll, None, LIVE, per_source=True, idle=0.7, most_crashes=_SCORING, pause=60),
    "heartbeat": PeriodicTask(beat, 30, LIVE),
    "notify": PeriodicTask(announce, 5, LIVE, pause=60, needed=lambda c: c.notify, on_outage=announce_outage),
    "floods": PeriodicTask(live.score_floods, 1, per_source=True, most_crashes=_SCORING, pause=60),
    "late": PeriodicTask(live.score_late, 3, per_source=True, rest=3, idle=10, most_crashes=_SCORING, pause=60),
    "assess": PeriodicTask(live.assess, 2, rest=2, idle=4),
    "refit": PeriodicTask(live.refit, 5, idle=20, most_crashes=_SCORING),
    "label": PeriodicTask(label_models, 30),
    "verdicts": PeriodicTask(read_security, 60),
    "exclusions": PeriodicTask(dismiss_excluded, 60),
    "names": PeriodicTask(learn_names, 3600, needed=lambda c: c.privacy.pseudonym_key),
    "prune": PeriodicTask(prune, DAY / 4),
}


def timetable(config: Config) -> Iterator[tuple[str, dict[str, str], float, str]]:
    """Each call's task, arguments, seconds between starts, and queue."""
    for name, task in PERIODIC.items():
        calls = [{"source": source.name} for source in config.sources] if task.per_source else [{}]
        for arguments in calls if task.needed(config) else ():
            yield name, arguments, task.interval(config), task.queue


def run_periodic(deployment: Deployment, name: str, **arguments: str) -> None:
    """No task is retried: what it left undone is found again by the next."""
    task, started = PERIODIC[name], time.monotonic()
    found_work = _run_alone(deployment, name, arguments)
    # If it has outlasted its interval, the next one was turned away, and work has been arriving meanwhile.
    if found_work and task.queue == LIVE and time.monotonic() - started > task.interval(deployment.config):
        deployment.broker.send_periodic(f"docportrait.{name}", arguments, LIVE)


def _run_alone(deployment: Deployment, name: str, arguments: dict[str, str]) -> object:
    """Returns what the task did, or None if it did not run to its end. Health hears how it ended."""
    task, work, cache = PERIODIC[name], " of ".join([name, *arguments.values()]), deployment.cache
    if arguments.get("source", "") not in ("", *deployment.sources):
        return None  # the scheduler has another config, which `status` reports
    counted = f"{deployment.digest}:{work}"  # a new config or release gets a new chance
    with lease(cache, f"task:{work}", rest=task.rest) as mine:
        if not mine:
            return None
        if (crashed := crashes(cache, counted)) >= _CRASHES:
            aside = crashed >= task.most_crashes
            report_outcome(deployment, work, f"keeps crashing{' and is set aside' * aside}. See the workers' log.")
            if aside:
                return None
        try:
            with attempt(cache, counted, task.pause):
                require_current(deployment)
                found_work = task.run(deployment, **arguments)
        except DocportraitError as error:  # not a crash: its cause lies outside, and may pass
            log.warning("The task %s failed: %s", work, error)
            report_outcome(deployment, work, f"failed: {error}")
            if task.on_outage and isinstance(error, UnavailableError):
                task.on_outage(deployment)
        except Exception as error:
            report_outcome(deployment, work, f"crashed with {type(error).__name__}. See the workers' log.")
            raise
        else:
            report_outcome(deployment, work, "")
            if task.idle and found_work:
                cache.put({f"busy:{work}": b""}, _QUIET)
            elif task.idle and not cache.has(f"busy:{work}"):
                deployment.broker.postpone(f"docportrait.{name}", arguments, task.idle)
            return found_work
    return None
