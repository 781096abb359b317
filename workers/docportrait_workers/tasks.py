"""The tasks. Their arguments are names only: no record and no secret passes through the broker."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery import Task

from docportrait.cache.broker import BULK
from docportrait.errors import DocportraitError
from docportrait.pipeline import chores, live, spread
from docportrait.pipeline.deployment import Deployment
from docportrait_workers.application import app, deployment

log = logging.getLogger("docportrait.workers")
_BULK_NICENESS = 10


@app.task(name="docportrait.poll", bind=True)
def poll(task: "Task[Any, Any]", source: str) -> None:
    _run(task, live.score_fresh, source)


@app.task(name="docportrait.chore", bind=True)
def chore(task: "Task[Any, Any]", name: str) -> None:
    _run(task, chores.do_chore, name)


@app.task(name="docportrait.work", bind=True)
def work(task: "Task[Any, Any]", run: str) -> None:
    _run(task, spread.work, run)


def _run(task: "Task[Any, Any]", job: Callable[[Deployment, str], None], argument: str) -> None:
    """No task is retried: what it left undone is found again by the next."""
    # Bulk work yields the processor to live scoring. A thread cannot take its niceness back, so each task gets one.
    niceness = _BULK_NICENESS * ((task.request.delivery_info or {}).get("priority") == BULK)
    try:
        deployment().broker.started(task.name.removeprefix("docportrait."), argument)
        with ThreadPoolExecutor(1, initializer=os.nice, initargs=(niceness,)) as thread:
            thread.submit(job, deployment(), argument).result()
    except DocportraitError as error:
        log.warning("%s", error)
