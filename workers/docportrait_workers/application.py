"""The app and its settings. The config is read when Celery first asks for a setting, not at import."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

from celery import Celery

from docportrait.capacity import PROCESS_KB, default_processes
from docportrait.cli.options import CONFIG_VARIABLE, DEFAULT_CONFIG
from docportrait.config import Config, load
from docportrait.errors import DocportraitError
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.store.actions import now

app = Celery("docportrait")


def deployment() -> Deployment:
    """One for each process, because connections do not survive a fork."""
    return _deployment_of(os.getpid())


@cache
def _deployment_of(_process: int) -> Deployment:
    return Deployment(*_config())


@cache
def _config() -> tuple[Config, int]:
    """Read once, before the pool forks, so that a process that is replaced later has the same settings as the rest."""
    try:
        return load(Path(os.environ.get(CONFIG_VARIABLE, DEFAULT_CONFIG))), now()
    except DocportraitError as error:
        sys.exit(f"docportrait: {error}")


def _settings() -> dict[str, Any]:
    return deployment().broker.celery_settings() | {
        "worker_concurrency": deployment().config.service.workers or default_processes(),
        "worker_max_memory_per_child": PROCESS_KB,  # checked between tasks, so it leaves room for a large one
        "beat_scheduler": "docportrait_workers.schedule:Schedule",
    }


app.add_defaults(_settings)
